// The simple design: one shared image, binary semaphores, a blit on the graphics queue.
#pragma once
#include "design.h"
#include "semaphore.h"

struct Simple : Design {
    Semaphore filled, shown;
    SharedImage image;
    VkCommandBuffer pass;
    VkFence finished;

    Simple(const Device& device, Shape shape)
        : Design(device, device.graphics, shape), filled(device, VK_SEMAPHORE_TYPE_BINARY),
          shown(device, VK_SEMAPHORE_TYPE_BINARY), image(commands, shape) {
        VkFenceCreateInfo info{VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
        CHECK(vkCreateFence(device.handle, &info, nullptr, &finished));
        pass = commands.record([&](VkCommandBuffer buffer) {
            image.acquire(buffer);
            after_writes(buffer, COPY);
            VkOffset3D end{int(shape.width), int(shape.height), 1};
            VkImageBlit region{LEVEL_0, {{}, end}, LEVEL_0, {{}, end}};
            vkCmdBlitImage(buffer, image.handle, GENERAL, target.handle, GENERAL, 1, &region, VK_FILTER_NEAREST);
            image.release(buffer);
        });
    }

    ~Simple() { vkDestroyFence(commands.device.handle, finished, nullptr); }

    void enqueue(uint32_t frames) override {
        while (frames--) {
            if (frame++) shown.wait_on(stream);
            fill(image.surface);
            filled.signal_on(stream);
            commands.submit(pass, filled.at(), shown.at());
        }
    }

    // It polls, as the other designs do.
    void finish() override {
        CHECK(vkQueueSubmit(commands.queue.handle, 0, nullptr, finished));
        VkResult status;
        do status = vkGetFenceStatus(commands.device.handle, finished);
        while (status == VK_NOT_READY);
        CHECK(status);
        CHECK(vkResetFences(commands.device.handle, 1, &finished));
    }
};
