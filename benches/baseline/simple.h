// The simple design: one shared image, binary semaphores, a blit on the graphics queue.
#pragma once
#include "design.h"
#include "semaphore.h"

struct Simple : Design {
    Semaphore filled, shown;
    SharedImage image;
    VkCommandBuffer pass;

    Simple(const Device& device, Shape shape)
        : Design(device, device.graphics, shape), filled(device, VK_SEMAPHORE_TYPE_BINARY),
          shown(device, VK_SEMAPHORE_TYPE_BINARY), image(commands, shape) {
        pass = commands.record([&](VkCommandBuffer buffer) {
            image.acquire(buffer);
            after_writes(buffer, COPY);
            VkOffset3D end{int(shape.width), int(shape.height), 1};
            VkImageBlit region{LEVEL_0, {{}, end}, LEVEL_0, {{}, end}};
            vkCmdBlitImage(buffer, image.handle, GENERAL, target.handle, GENERAL, 1, &region, VK_FILTER_NEAREST);
            image.release(buffer);
        });
    }

    void enqueue(uint32_t frames) override {
        while (frames--) {
            if (frame++) shown.wait_on(stream);
            fill(image.surface);
            filled.signal_on(stream);
            commands.submit(pass, filled.at(), shown.at());
        }
    }

    void finish() override { commands.finish(); }
};
