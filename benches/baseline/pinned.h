// No shared image: each frame goes down to pinned host memory and up on the transfer-only queue.
// The fill, both copies and the present pass of different frames overlap, and the CPU never waits.
#pragma once
#include <deque>

#include "design.h"
#include "present.h"
#include "semaphore.h"

struct Pinned : Design {
    struct Slot : NoCopy {
        cudaArray_t array;
        cudaSurfaceObject_t surface;
        PinnedBuffer host;
        Image image;
        VkCommandBuffer upload, pass;

        Slot(const Commands& uploads, Shape shape) : host(uploads.device, shape.bytes()), image(uploads, shape) {
            cudaChannelFormatDesc channels = shape.channels();
            CHECK(cudaMallocArray(&array, &channels, shape.width, shape.height, cudaArraySurfaceLoadStore));
            surface = surface_of(array);
        }

        ~Slot() {
            cudaDestroySurfaceObject(surface);
            cudaFreeArray(array);
        }
    };

    Stream downloads;
    Commands uploads;
    Semaphore filled, downloaded, uploaded, shown;
    PresentPass present;
    std::deque<Slot> ring;

    Pinned(const Device& device, Shape shape, uint32_t depth)
        : Design(device, device.compute, shape), uploads(device, device.transfer), filled(device),
          downloaded(device), uploaded(device), shown(device), present(device) {
        uint32_t from = device.transfer.family, to = device.compute.family;
        while (ring.size() < depth) {
            Slot& slot = ring.emplace_back(uploads, shape);
            slot.upload = uploads.record([&](VkCommandBuffer buffer) {
                slot.image.discard(buffer, COPY);
                VkBufferImageCopy region{0, 0, 0, LEVEL_0, {}, shape.extent()};
                vkCmdCopyBufferToImage(buffer, slot.host.handle, slot.image.handle, GENERAL, 1, &region);
                slot.image.transfer(buffer, from, to, COPY, NONE);
            });
            slot.pass = commands.record([&](VkCommandBuffer buffer) {
                slot.image.transfer(buffer, from, to, NONE, SHADER);
                present.bind(buffer, slot.image, target);
                present.dispatch(buffer, shape);
            });
        }
    }

    void enqueue(uint32_t frames) override {
        while (frames--) {
            const Slot& slot = ring[++frame % ring.size()];
            if (frame > ring.size()) shown.wait_on(stream, frame - ring.size());
            fill(slot.surface);
            filled.signal_on(stream, frame);
            filled.wait_on(downloads, frame);
            CHECK(cudaMemcpy2DFromArrayAsync(slot.host.bytes, shape.row_bytes(), slot.array, 0, 0,
                                             shape.row_bytes(), shape.height, cudaMemcpyDeviceToHost, downloads));
            downloaded.signal_on(downloads, frame);
            uploads.submit(slot.upload, downloaded.at(frame), uploaded.at(frame));
            commands.submit(slot.pass, uploaded.at(frame), shown.at(frame));
        }
    }

    void finish() override { shown.poll_until(frame); }
};
