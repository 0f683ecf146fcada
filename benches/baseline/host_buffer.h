// Host memory that both APIs reach by DMA, so that the CPU copies nothing.
#pragma once
#include <sys/mman.h>

#include "device.h"

struct HostBuffer : NoCopy {
    const Device& device;
    size_t size;
    VkBuffer handle;
    VkDeviceMemory memory;
    void* bytes;

    HostBuffer(const Device& device, size_t size) : device(device), size(size) {
        VkBufferCreateInfo info{VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, nullptr, 0, size,
                                VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT};
        CHECK(vkCreateBuffer(device.handle, &info, nullptr, &handle));
        VkMemoryRequirements needs;
        vkGetBufferMemoryRequirements(device.handle, handle, &needs);
        memory = device.allocate(needs, VK_MEMORY_PROPERTY_HOST_COHERENT_BIT | VK_MEMORY_PROPERTY_HOST_CACHED_BIT);
        CHECK(vkBindBufferMemory(device.handle, handle, memory, 0));
        CHECK(vkMapMemory(device.handle, memory, 0, VK_WHOLE_SIZE, 0, &bytes));
    }

    ~HostBuffer() {
        vkDestroyBuffer(device.handle, handle, nullptr);
        vkFreeMemory(device.handle, memory, nullptr);
    }
};

struct PinnedBuffer : NoCopy {
    const Device& device;
    VkBuffer handle;
    VkDeviceMemory memory;
    void* bytes;

    PinnedBuffer(const Device& device, size_t size) : device(device) {
        constexpr auto host = VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT;
        constexpr size_t huge_page = 2 << 20;
        size = (size + huge_page - 1) / huge_page * huge_page;
        REQUIRE(bytes = aligned_alloc(huge_page, size));
        madvise(bytes, size, MADV_HUGEPAGE);
        memset(bytes, 0, size);
        CHECK(cudaHostRegister(bytes, size, cudaHostRegisterDefault));

        VkExternalMemoryBufferCreateInfo external{VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO, nullptr, host};
        VkBufferCreateInfo info{VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, &external, 0, size,
                                VK_BUFFER_USAGE_TRANSFER_SRC_BIT};
        CHECK(vkCreateBuffer(device.handle, &info, nullptr, &handle));
        VkMemoryHostPointerPropertiesEXT types{VK_STRUCTURE_TYPE_MEMORY_HOST_POINTER_PROPERTIES_EXT};
        CHECK(EXTENSION(device, vkGetMemoryHostPointerPropertiesEXT)(device.handle, host, bytes, &types));
        VkImportMemoryHostPointerInfoEXT import{VK_STRUCTURE_TYPE_IMPORT_MEMORY_HOST_POINTER_INFO_EXT,
                                                nullptr, host, bytes};
        memory = device.allocate({size, huge_page, types.memoryTypeBits}, 0, &import);
        CHECK(vkBindBufferMemory(device.handle, handle, memory, 0));
    }

    ~PinnedBuffer() {
        vkDestroyBuffer(device.handle, handle, nullptr);
        vkFreeMemory(device.handle, memory, nullptr);
        cudaHostUnregister(bytes);
        free(bytes);
    }
};
