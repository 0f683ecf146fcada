// A Vulkan semaphore that CUDA can wait for and signal.
#pragma once
#include "commands.h"

struct Semaphore : NoCopy {
    const Device& device;
    VkSemaphore handle;
    cudaExternalSemaphore_t imported;

    explicit Semaphore(const Device& device, VkSemaphoreType type = VK_SEMAPHORE_TYPE_TIMELINE)
        : device(device) {
        constexpr auto opaque = VK_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD_BIT;
        VkSemaphoreTypeCreateInfo kind{VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO, nullptr, type, 0};
        VkExportSemaphoreCreateInfo exported{VK_STRUCTURE_TYPE_EXPORT_SEMAPHORE_CREATE_INFO, &kind, opaque};
        VkSemaphoreCreateInfo info{VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &exported};
        CHECK(vkCreateSemaphore(device.handle, &info, nullptr, &handle));

        cudaExternalSemaphoreHandleDesc desc{};
        desc.type = type == VK_SEMAPHORE_TYPE_TIMELINE ? cudaExternalSemaphoreHandleTypeTimelineSemaphoreFd
                                                       : cudaExternalSemaphoreHandleTypeOpaqueFd;
        VkSemaphoreGetFdInfoKHR get{VK_STRUCTURE_TYPE_SEMAPHORE_GET_FD_INFO_KHR, nullptr, handle, opaque};
        CHECK(EXTENSION(device, vkGetSemaphoreFdKHR)(device.handle, &get, &desc.handle.fd));
        CHECK(cudaImportExternalSemaphore(&imported, &desc));
    }

    ~Semaphore() {
        cudaDestroyExternalSemaphore(imported);
        vkDestroySemaphore(device.handle, handle, nullptr);
    }

    Point at(uint64_t value = 0) const { return {handle, value}; }

    void wait_on(cudaStream_t stream, uint64_t value = 0) const {
        cudaExternalSemaphoreWaitParams params{};
        params.params.fence.value = value;
        CHECK(cudaWaitExternalSemaphoresAsync(&imported, &params, 1, stream));
    }

    void signal_on(cudaStream_t stream, uint64_t value = 0) const {
        cudaExternalSemaphoreSignalParams params{};
        params.params.fence.value = value;
        CHECK(cudaSignalExternalSemaphoresAsync(&imported, &params, 1, stream));
    }

    // Polling answers sooner than a sleeping wait.
    void poll_until(uint64_t value) const {
        uint64_t reached;
        do CHECK(vkGetSemaphoreCounterValue(device.handle, handle, &reached));
        while (reached < value);
    }
};
