// The best hand-written design: a ring of shared images, two timelines, recorded commands.
#pragma once
#include <algorithm>
#include <deque>

#include "design.h"
#include "present.h"
#include "semaphore.h"

struct ZeroCopy : Design {
    enum class Pass { Present, Copy };

    Semaphore filled, shown;
    PresentPass present;
    std::deque<SharedImage> ring;
    std::vector<VkCommandBuffer> passes;
    uint64_t awaited = 0;

    ZeroCopy(const Device& device, Shape shape, uint32_t depth, Pass pass)
        : Design(device, pass == Pass::Copy ? device.transfer : device.compute, shape),
          filled(device), shown(device), present(device) {
        REQUIRE(pass == Pass::Present || !shape.half);
        while (ring.size() < depth) {
            const SharedImage& image = ring.emplace_back(commands, shape);
            passes.push_back(commands.record([&](VkCommandBuffer buffer) {
                image.acquire(buffer);
                if (pass == Pass::Copy) {
                    after_writes(buffer, COPY);
                    VkImageCopy region{LEVEL_0, {}, LEVEL_0, {}, shape.extent()};
                    vkCmdCopyImage(buffer, image.handle, GENERAL, target.handle, GENERAL, 1, &region);
                } else {
                    present.bind(buffer, image, target);
                    present.dispatch(buffer, shape);
                }
                image.release(buffer);
            }));
        }
    }

    void enqueue(uint32_t frames) override {
        while (frames--) {
            size_t slot = ++frame % ring.size();
            // The two contexts never run at once, so one wait for the whole ring loses no overlap.
            if (frame > awaited + ring.size()) shown.wait_on(stream, awaited = frame - 1);
            fill(ring[slot].surface);
            filled.signal_on(stream, frame);
            commands.submit(passes[slot], filled.at(frame), shown.at(frame));
        }
    }

    void finish() override { shown.poll_until(awaited = frame); }
};

// The same, but CUDA fills the whole ring and hands it over at once, with one submit.
struct Batched : ZeroCopy {
    VkCommandBuffer whole_ring;

    Batched(const Device& device, Shape shape, uint32_t depth) : ZeroCopy(device, shape, depth, Pass::Present) {
        whole_ring = commands.record([&](VkCommandBuffer buffer) {
            for (const SharedImage& image : ring) image.acquire(buffer);
            for (const SharedImage& image : ring) {
                present.bind(buffer, image, target);
                present.dispatch(buffer, shape);
            }
            for (const SharedImage& image : ring) image.release(buffer);
        });
    }

    void enqueue(uint32_t frames) override {
        for (uint32_t count; (count = std::min<uint32_t>(frames, ring.size())); frames -= count) {
            if (frame > awaited) shown.wait_on(stream, frame);
            for (uint32_t slot = 0; slot < count; slot++) {
                frame++;
                fill(ring[slot].surface);
            }
            filled.signal_on(stream, frame);
            if (count == ring.size()) commands.submit(whole_ring, filled.at(frame), shown.at(frame));
            else commands.submit(passes.data(), count, filled.at(frame), shown.at(frame));
        }
    }
};
