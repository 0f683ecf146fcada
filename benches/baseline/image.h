// Images of Vulkan's own, and images shared with CUDA. All stay in the general layout.
#pragma once
#include "commands.h"

constexpr VkImageLayout GENERAL = VK_IMAGE_LAYOUT_GENERAL;
constexpr VkImageSubresourceRange WHOLE{VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1};
constexpr VkImageSubresourceLayers LEVEL_0{VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1};

struct Shape {
    uint32_t width, height;
    bool half;

    Shape as_rgba8() const { return {width, height, false}; }
    VkFormat format() const { return half ? VK_FORMAT_R16G16B16A16_SFLOAT : VK_FORMAT_R8G8B8A8_UNORM; }
    cudaChannelFormatDesc channels() const {
        return half ? cudaCreateChannelDescHalf4() : cudaCreateChannelDesc<uchar4>();
    }
    VkExtent3D extent() const { return {width, height, 1}; }
    size_t row_bytes() const { return size_t(width) * (half ? 8 : 4); }
    size_t bytes() const { return row_bytes() * height; }
};

struct Image : NoCopy {
    const Device& device;
    Shape shape;
    VkImage handle;
    VkImageView view;
    VkDeviceMemory memory;
    VkMemoryRequirements needs;

    // The image starts out owned by the queue of `commands`.
    Image(const Commands& commands, Shape shape, VkExternalMemoryHandleTypeFlags exported_as = 0)
        : device(commands.device), shape(shape) {
        VkExternalMemoryImageCreateInfo external{VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMAGE_CREATE_INFO,
                                                 nullptr, exported_as};
        VkImageCreateInfo info{VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO, &external};
        info.imageType = VK_IMAGE_TYPE_2D;
        info.format = shape.format();
        info.extent = shape.extent();
        info.mipLevels = info.arrayLayers = 1;
        info.samples = VK_SAMPLE_COUNT_1_BIT;
        info.usage = VK_IMAGE_USAGE_STORAGE_BIT | VK_IMAGE_USAGE_SAMPLED_BIT |
                     VK_IMAGE_USAGE_TRANSFER_SRC_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT;
        CHECK(vkCreateImage(device.handle, &info, nullptr, &handle));

        vkGetImageMemoryRequirements(device.handle, handle, &needs);
        VkExportMemoryAllocateInfo exported{VK_STRUCTURE_TYPE_EXPORT_MEMORY_ALLOCATE_INFO, nullptr, exported_as};
        VkMemoryDedicatedAllocateInfo dedicated{VK_STRUCTURE_TYPE_MEMORY_DEDICATED_ALLOCATE_INFO, &exported, handle};
        memory = device.allocate(needs, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, &dedicated);
        CHECK(vkBindImageMemory(device.handle, handle, memory, 0));

        VkImageViewCreateInfo view_info{VK_STRUCTURE_TYPE_IMAGE_VIEW_CREATE_INFO, nullptr, 0, handle,
                                        VK_IMAGE_VIEW_TYPE_2D, info.format, {}, WHOLE};
        CHECK(vkCreateImageView(device.handle, &view_info, nullptr, &view));
        commands.run([&](VkCommandBuffer buffer) { discard(buffer, ANY); });
    }

    ~Image() {
        vkDestroyImageView(device.handle, view, nullptr);
        vkDestroyImage(device.handle, handle, nullptr);
        vkFreeMemory(device.handle, memory, nullptr);
    }

    // One half of a transfer between queue families, after the writes of one stage and before the reads of another.
    void transfer(VkCommandBuffer buffer, uint32_t from, uint32_t to, Stage writer, Stage reader) const {
        VkImageMemoryBarrier barrier{VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER, nullptr, writer.write, reader.read,
                                     GENERAL, GENERAL, from, to, handle, WHOLE};
        vkCmdPipelineBarrier(buffer, writer.flags, reader.flags, 0, 0, nullptr, 0, nullptr, 1, &barrier);
    }

    // Takes the image without its contents.
    void discard(VkCommandBuffer buffer, Stage writer) const {
        VkImageMemoryBarrier barrier{VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER, nullptr, 0, writer.write,
                                     VK_IMAGE_LAYOUT_UNDEFINED, GENERAL, VK_QUEUE_FAMILY_IGNORED,
                                     VK_QUEUE_FAMILY_IGNORED, handle, WHOLE};
        vkCmdPipelineBarrier(buffer, NONE.flags, writer.flags, 0, 0, nullptr, 0, nullptr, 1, &barrier);
    }
};

inline cudaSurfaceObject_t surface_of(cudaArray_t array) {
    cudaResourceDesc desc{};
    desc.resType = cudaResourceTypeArray;
    desc.res.array.array = array;
    cudaSurfaceObject_t surface;
    CHECK(cudaCreateSurfaceObject(&surface, &desc));
    return surface;
}

// Rests with CUDA.
struct SharedImage : Image {
    uint32_t family;
    cudaExternalMemory_t imported;
    cudaMipmappedArray_t levels;
    cudaSurfaceObject_t surface;

    SharedImage(const Commands& commands, Shape shape)
        : Image(commands, shape, VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT), family(commands.queue.family) {
        cudaExternalMemoryHandleDesc desc{};
        desc.type = cudaExternalMemoryHandleTypeOpaqueFd;
        desc.size = needs.size;
        desc.flags = cudaExternalMemoryDedicated;
        VkMemoryGetFdInfoKHR get{VK_STRUCTURE_TYPE_MEMORY_GET_FD_INFO_KHR, nullptr, memory,
                                 VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT};
        CHECK(EXTENSION(device, vkGetMemoryFdKHR)(device.handle, &get, &desc.handle.fd));
        CHECK(cudaImportExternalMemory(&imported, &desc));

        cudaExternalMemoryMipmappedArrayDesc layout{};
        layout.formatDesc = shape.channels();
        layout.extent = {shape.width, shape.height, 0};
        layout.flags = cudaArraySurfaceLoadStore;
        layout.numLevels = 1;
        CHECK(cudaExternalMemoryGetMappedMipmappedArray(&levels, imported, &layout));
        cudaArray_t level;
        CHECK(cudaGetMipmappedArrayLevel(&level, levels, 0));
        surface = surface_of(level);
        commands.run([&](VkCommandBuffer buffer) { release(buffer); });
    }

    ~SharedImage() {
        cudaDestroySurfaceObject(surface);
        cudaFreeMipmappedArray(levels);
        cudaDestroyExternalMemory(imported);
    }

    // The `after_writes` that the target needs next also makes this image visible.
    void acquire(VkCommandBuffer buffer) const { transfer(buffer, VK_QUEUE_FAMILY_EXTERNAL, family, NONE, NONE); }
    // Vulkan only reads it.
    void release(VkCommandBuffer buffer) const { transfer(buffer, family, VK_QUEUE_FAMILY_EXTERNAL, NONE, NONE); }
};
