// The Vulkan device that is CUDA's device 0.
#pragma once
#include <cuda_runtime.h>
#include <vulkan/vulkan.h>

#include <cstring>
#include <vector>

#include "check.h"

struct Queue {
    uint32_t family;
    VkQueue handle;
};

struct Device : NoCopy {
    VkInstance instance;
    VkPhysicalDevice physical = VK_NULL_HANDLE;
    VkDevice handle;
    Queue graphics, compute, transfer;

    // A graphics queue adds about 8 us to each round trip, even while it is idle.
    explicit Device(bool with_graphics) {
        VkApplicationInfo app{VK_STRUCTURE_TYPE_APPLICATION_INFO};
        app.apiVersion = VK_API_VERSION_1_2;
        VkInstanceCreateInfo info{VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO};
        info.pApplicationInfo = &app;
        CHECK(vkCreateInstance(&info, nullptr, &instance));
        pair_with_cuda();
        graphics.family = family_with(VK_QUEUE_GRAPHICS_BIT, 0);
        compute.family = family_with(VK_QUEUE_COMPUTE_BIT, VK_QUEUE_GRAPHICS_BIT);
        transfer.family = family_with(VK_QUEUE_TRANSFER_BIT, VK_QUEUE_GRAPHICS_BIT | VK_QUEUE_COMPUTE_BIT);
        open(with_graphics);
    }

    ~Device() {
        vkDestroyDevice(handle, nullptr);
        vkDestroyInstance(instance, nullptr);
    }

    VkDeviceMemory allocate(VkMemoryRequirements needs, VkMemoryPropertyFlags flags,
                            const void* next = nullptr) const {
        VkPhysicalDeviceMemoryProperties offered;
        vkGetPhysicalDeviceMemoryProperties(physical, &offered);
        uint32_t type = 0;
        while (!(needs.memoryTypeBits >> type & 1) ||
               (offered.memoryTypes[type].propertyFlags & flags) != flags)
            REQUIRE(++type < offered.memoryTypeCount);
        VkMemoryAllocateInfo info{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, next, needs.size, type};
        VkDeviceMemory memory;
        CHECK(vkAllocateMemory(handle, &info, nullptr, &memory));
        return memory;
    }

private:
    void pair_with_cuda() {
        cudaDeviceProp cuda;
        CHECK(cudaGetDeviceProperties(&cuda, 0));
        uint32_t count;
        CHECK(vkEnumeratePhysicalDevices(instance, &count, nullptr));
        std::vector<VkPhysicalDevice> all(count);
        CHECK(vkEnumeratePhysicalDevices(instance, &count, all.data()));
        for (VkPhysicalDevice candidate : all) {
            VkPhysicalDeviceIDProperties id{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES};
            VkPhysicalDeviceProperties2 properties{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &id};
            vkGetPhysicalDeviceProperties2(candidate, &properties);
            if (!memcmp(id.deviceUUID, &cuda.uuid, VK_UUID_SIZE)) physical = candidate;
        }
        REQUIRE(physical != VK_NULL_HANDLE);
    }

    uint32_t family_with(VkQueueFlags wanted, VkQueueFlags unwanted) const {
        uint32_t count;
        vkGetPhysicalDeviceQueueFamilyProperties(physical, &count, nullptr);
        std::vector<VkQueueFamilyProperties> families(count);
        vkGetPhysicalDeviceQueueFamilyProperties(physical, &count, families.data());
        uint32_t family = 0;
        while ((families[family].queueFlags & (wanted | unwanted)) != wanted) REQUIRE(++family < count);
        return family;
    }

    void open(bool with_graphics) {
        float priority = 1;
        std::vector<Queue*> queues{&compute, &transfer};
        if (with_graphics) queues.push_back(&graphics);
        std::vector<VkDeviceQueueCreateInfo> requests;
        for (Queue* queue : queues)
            requests.push_back(
                {VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, nullptr, 0, queue->family, 1, &priority});
        std::vector<const char*> extensions{VK_KHR_EXTERNAL_MEMORY_FD_EXTENSION_NAME,
                                            VK_KHR_EXTERNAL_SEMAPHORE_FD_EXTENSION_NAME,
                                            VK_EXT_EXTERNAL_MEMORY_HOST_EXTENSION_NAME,
                                            VK_NVX_BINARY_IMPORT_EXTENSION_NAME,
                                            VK_NVX_IMAGE_VIEW_HANDLE_EXTENSION_NAME};
        VkPhysicalDeviceVulkan12Features features{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
        features.timelineSemaphore = VK_TRUE;
        VkDeviceCreateInfo info{VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, &features};
        info.queueCreateInfoCount = requests.size();
        info.pQueueCreateInfos = requests.data();
        info.enabledExtensionCount = extensions.size();
        info.ppEnabledExtensionNames = extensions.data();
        CHECK(vkCreateDevice(physical, &info, nullptr, &handle));
        for (Queue* queue : queues) vkGetDeviceQueue(handle, queue->family, 0, &queue->handle);
    }
};

#define EXTENSION(device, name) reinterpret_cast<PFN_##name>(vkGetDeviceProcAddr((device).handle, #name))
