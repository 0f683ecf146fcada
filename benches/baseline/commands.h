// Command buffers that are recorded once and submitted many times.
#pragma once
#include "device.h"

// A semaphore, and its value if it is a timeline.
struct Point {
    VkSemaphore semaphore = VK_NULL_HANDLE;
    uint64_t value = 0;
};

struct Commands : NoCopy {
    const Device& device;
    Queue queue;
    VkCommandPool pool;

    Commands(const Device& device, Queue queue) : device(device), queue(queue) {
        VkCommandPoolCreateInfo info{VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, nullptr, 0, queue.family};
        CHECK(vkCreateCommandPool(device.handle, &info, nullptr, &pool));
    }

    ~Commands() { vkDestroyCommandPool(device.handle, pool, nullptr); }

    template <class Body>
    VkCommandBuffer record(Body body) const {
        VkCommandBufferAllocateInfo info{VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr, pool,
                                         VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
        VkCommandBuffer buffer;
        CHECK(vkAllocateCommandBuffers(device.handle, &info, &buffer));
        VkCommandBufferBeginInfo begin{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO, nullptr,
                                       VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT};
        CHECK(vkBeginCommandBuffer(buffer, &begin));
        body(buffer);
        CHECK(vkEndCommandBuffer(buffer));
        return buffer;
    }

    void submit(VkCommandBuffer buffer, Point wait = {}, Point signal = {}) const { submit(&buffer, 1, wait, signal); }

    void submit(const VkCommandBuffer* buffers, uint32_t count, Point wait, Point signal) const {
        uint32_t waits = wait.semaphore != VK_NULL_HANDLE, signals = signal.semaphore != VK_NULL_HANDLE;
        VkPipelineStageFlags stage = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
        VkTimelineSemaphoreSubmitInfo values{VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
                                             nullptr, waits, &wait.value, signals, &signal.value};
        VkSubmitInfo info{VK_STRUCTURE_TYPE_SUBMIT_INFO, &values, waits, &wait.semaphore, &stage,
                          count, buffers, signals, &signal.semaphore};
        CHECK(vkQueueSubmit(queue.handle, 1, &info, VK_NULL_HANDLE));
    }

    void finish() const { CHECK(vkQueueWaitIdle(queue.handle)); }

    template <class Body>
    void run(Body body) const {
        submit(record(body));
        finish();
    }
};

// A pipeline stage and its accesses. A barrier that names any access costs about 3 us more than these.
struct Stage {
    VkPipelineStageFlags flags;
    VkAccessFlags read, write;
};

constexpr Stage SHADER{VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_ACCESS_SHADER_READ_BIT, VK_ACCESS_SHADER_WRITE_BIT};
constexpr Stage COPY{VK_PIPELINE_STAGE_TRANSFER_BIT, VK_ACCESS_TRANSFER_READ_BIT, VK_ACCESS_TRANSFER_WRITE_BIT};
constexpr Stage ANY{VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, VK_ACCESS_MEMORY_READ_BIT, VK_ACCESS_MEMORY_WRITE_BIT};
constexpr Stage NONE{VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, 0, 0};

// Orders a stage's accesses after its earlier writes.
inline void after_writes(VkCommandBuffer buffer, Stage stage) {
    VkMemoryBarrier barrier{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, stage.write, stage.read | stage.write};
    vkCmdPipelineBarrier(buffer, stage.flags, stage.flags, 0, 1, &barrier, 0, nullptr, 0, nullptr);
}
