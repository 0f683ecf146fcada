// The best hand-written design with no CUDA stream: Vulkan launches the kernel, on an image that nobody else has.
// A launch holds its arguments, so the commands are recorded for each frame.
#pragma once
#include "design.h"
#include "present.h"
#include "semaphore.h"

struct InQueue : Design {
    static constexpr uint32_t IN_FLIGHT = 64;
    alignas(8) static constexpr unsigned char CUBIN[] = {
#include "fill_cubin.inc"
    };

    const Device& device;
    // How many times a frame goes from the kernel to the pass.
    uint32_t alternations;
    Semaphore shown;
    PresentPass present;
    Image image;
    VkDescriptorSet set;
    VkCuModuleNVX module;
    VkCuFunctionNVX function;
    uint64_t surface, reached = 0;
    // Back at 0 after each wait, so that a lone frame gets a command buffer that is in the CPU's cache.
    uint32_t next_buffer = 0;
    PFN_vkCmdCuLaunchKernelNVX launch_kernel;
    VkCommandPool pool;
    VkCommandBuffer buffers[IN_FLIGHT];

    InQueue(const Device& device, Shape shape, uint32_t alternations)
        : Design(device, device.compute, shape), device(device), alternations(alternations), shown(device), present(device),
          image(commands, shape), set(present.describe(image, target)),
          launch_kernel(EXTENSION(device, vkCmdCuLaunchKernelNVX)) {
        VkCuModuleCreateInfoNVX code{VK_STRUCTURE_TYPE_CU_MODULE_CREATE_INFO_NVX, nullptr, sizeof CUBIN, CUBIN};
        CHECK(EXTENSION(device, vkCreateCuModuleNVX)(device.handle, &code, nullptr, &module));
        VkCuFunctionCreateInfoNVX entry{VK_STRUCTURE_TYPE_CU_FUNCTION_CREATE_INFO_NVX, nullptr, module,
                                        shape.half ? "fill_rgba16f" : "fill_rgba8"};
        CHECK(EXTENSION(device, vkCreateCuFunctionNVX)(device.handle, &entry, nullptr, &function));
        VkImageViewHandleInfoNVX view{VK_STRUCTURE_TYPE_IMAGE_VIEW_HANDLE_INFO_NVX, nullptr, image.view,
                                      VK_DESCRIPTOR_TYPE_STORAGE_IMAGE};
        REQUIRE(surface = EXTENSION(device, vkGetImageViewHandleNVX)(device.handle, &view));

        VkCommandPoolCreateInfo resettable{VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, nullptr,
                                           VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT, device.compute.family};
        CHECK(vkCreateCommandPool(device.handle, &resettable, nullptr, &pool));
        VkCommandBufferAllocateInfo all{VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr, pool,
                                        VK_COMMAND_BUFFER_LEVEL_PRIMARY, IN_FLIGHT};
        CHECK(vkAllocateCommandBuffers(device.handle, &all, buffers));
    }

    // The device has been idled, which also sends the module's upload. Without that, the driver would write to freed memory.
    ~InQueue() {
        vkDestroyCommandPool(device.handle, pool, nullptr);
        EXTENSION(device, vkDestroyCuFunctionNVX)(device.handle, function, nullptr);
        EXTENSION(device, vkDestroyCuModuleNVX)(device.handle, module, nullptr);
    }

    void launch(VkCommandBuffer buffer, uint32_t pattern) const {
        struct {
            uint64_t surface;
            uint32_t width, height, frame;
        } arguments{surface, shape.width, shape.height, pattern};
        const size_t size = 20;
        const void* extras[] = {(void*)1, &arguments, (void*)2, &size, nullptr};
        VkCuLaunchInfoNVX info{VK_STRUCTURE_TYPE_CU_LAUNCH_INFO_NVX, nullptr, function,
                               uint32_t(shape.row_bytes() / 16 + 3) / 4, (shape.height + 63) / 64, 1, 4, 64, 1};
        info.extraCount = 1;
        info.pExtras = extras;
        launch_kernel(buffer, &info);
    }

    void enqueue(uint32_t frames) override {
        // Nothing says in which stage a kernel runs.
        constexpr Stage KERNEL{VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, SHADER.read, SHADER.write};
        while (frames--) {
            if (++frame > reached + IN_FLIGHT) shown.poll_until(reached = frame - IN_FLIGHT / 2);
            VkCommandBuffer buffer = buffers[next_buffer++ % IN_FLIGHT];
            VkCommandBufferBeginInfo begin{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO, nullptr,
                                           VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
            CHECK(vkBeginCommandBuffer(buffer, &begin));
            for (uint32_t left = alternations; left--;) {
                after_writes(buffer, KERNEL);
                launch(buffer, frame + left);
                after_writes(buffer, KERNEL);
                present.bind(buffer, set);
                present.draw(buffer, shape);
            }
            CHECK(vkEndCommandBuffer(buffer));
            commands.submit(buffer, {}, shown.at(frame));
        }
    }

    void finish() override {
        shown.poll_until(reached = frame);
        next_buffer = 0;
    }
};
