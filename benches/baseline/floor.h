// The floor: all the kernels back to back, then all the present passes, with one hand-off a run.
// They reuse one image, so they get whatever the cache can give.
#pragma once
#include "design.h"
#include "present.h"
#include "semaphore.h"

struct Floor : Design {
    static constexpr uint32_t BATCH = 16;
    Semaphore filled, shown;
    PresentPass present;
    SharedImage image;
    VkCommandBuffer acquire, one_pass, batch, release;

    Floor(const Device& device, Shape shape)
        : Design(device, device.compute, shape), filled(device), shown(device), present(device),
          image(commands, shape) {
        acquire = commands.record([&](VkCommandBuffer buffer) { image.acquire(buffer); });
        one_pass = passes(1);
        batch = passes(BATCH);
        release = commands.record([&](VkCommandBuffer buffer) { image.release(buffer); });
    }

    VkCommandBuffer passes(uint32_t count) const {
        return commands.record([&](VkCommandBuffer buffer) {
            present.bind(buffer, image, target);
            while (count--) present.dispatch(buffer, shape);
        });
    }

    void enqueue(uint32_t frames) override {
        shown.wait_on(stream, frame);
        for (uint32_t i = 0; i < frames; i++) {
            frame++;
            fill(image.surface);
        }
        filled.signal_on(stream, frame);
        commands.submit(acquire, filled.at(frame));
        for (; frames >= BATCH; frames -= BATCH) commands.submit(batch);
        while (frames--) commands.submit(one_pass);
        commands.submit(release, {}, shown.at(frame));
    }

    void finish() override { shown.poll_until(frame); }
};
