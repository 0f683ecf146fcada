// What every design has: a stream that fills frames, and an RGBA8 target that Vulkan writes.
#pragma once
#include "../fill.cu"
#include "host_buffer.h"
#include "image.h"

struct Stream : NoCopy {
    cudaStream_t handle;

    Stream() { CHECK(cudaStreamCreateWithFlags(&handle, cudaStreamNonBlocking)); }
    ~Stream() { cudaStreamDestroy(handle); }
    operator cudaStream_t() const { return handle; }
};

struct Design : NoCopy {
    Shape shape;
    Stream stream;
    Commands commands;
    Image target;
    // Frames are numbered from 1, which is also their value on the timelines.
    uint64_t frame = 0;

    Design(const Device& device, Queue queue, Shape shape)
        : shape(shape), commands(device, queue), target(commands, shape.as_rgba8()) {}
    virtual ~Design() = default;

    virtual void enqueue(uint32_t frames) = 0;
    // Returns once the target holds the last frame.
    virtual void finish() = 0;

    void fill(cudaSurfaceObject_t surface) const {
        dim3 block(4, 64), grid((shape.row_bytes() / 16 + block.x - 1) / block.x,
                                 (shape.height + block.y - 1) / block.y);
        (shape.half ? fill_rgba16f : fill_rgba8)<<<grid, block, 0, stream>>>(surface, shape.width, shape.height, frame);
        CHECK(cudaGetLastError());
    }

    size_t wrong_pixels(const HostBuffer& host) const {
        commands.run([&](VkCommandBuffer buffer) {
            after_writes(buffer, ANY);
            VkBufferImageCopy region{0, 0, 0, LEVEL_0, {}, shape.extent()};
            vkCmdCopyImageToBuffer(buffer, target.handle, GENERAL, host.handle, 1, &region);
            VkMemoryBarrier visible{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, VK_ACCESS_TRANSFER_WRITE_BIT,
                                    VK_ACCESS_HOST_READ_BIT};
            vkCmdPipelineBarrier(buffer, VK_PIPELINE_STAGE_TRANSFER_BIT, VK_PIPELINE_STAGE_HOST_BIT, 0,
                                 1, &visible, 0, nullptr, 0, nullptr);
        });
        const uint32_t* pixel = static_cast<const uint32_t*>(host.bytes);
        uint32_t wrong = 0, last = frame;
        for (uint32_t y = 0; y < shape.height; y++)
            for (uint32_t x = 0; x < shape.width; x++)
                wrong += *pixel++ != (uint8_t(x + last) | uint8_t(y + 3 * last) << 8 |
                                      uint8_t(x / 256 + y / 256 * 31 + last / 256) << 16 | 255u << 24);
        return wrong;
    }
};
