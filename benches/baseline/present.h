// The compute pass from a frame to the RGBA8 target.
#pragma once
#include "image.h"
#include "present_spv.h"

struct PresentPass : NoCopy {
    static constexpr uint32_t TILE_WIDTH = 16, TILE_HEIGHT = 32, MAX_SOURCES = 128;
    const Device& device;
    VkSampler sampler;
    VkDescriptorSetLayout set_layout;
    VkDescriptorPool pool;
    VkPipelineLayout layout;
    VkPipeline pipeline;

    explicit PresentPass(const Device& device) : device(device) {
        VkSamplerCreateInfo nearest{VK_STRUCTURE_TYPE_SAMPLER_CREATE_INFO};
        CHECK(vkCreateSampler(device.handle, &nearest, nullptr, &sampler));
        VkDescriptorSetLayoutBinding bindings[] = {
            {0, VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER, 1, VK_SHADER_STAGE_COMPUTE_BIT, &sampler},
            {1, VK_DESCRIPTOR_TYPE_STORAGE_IMAGE, 1, VK_SHADER_STAGE_COMPUTE_BIT}};
        VkDescriptorSetLayoutCreateInfo set_info{VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                                 nullptr, 0, 2, bindings};
        CHECK(vkCreateDescriptorSetLayout(device.handle, &set_info, nullptr, &set_layout));
        VkDescriptorPoolSize sizes[] = {{bindings[0].descriptorType, MAX_SOURCES},
                                        {bindings[1].descriptorType, MAX_SOURCES}};
        VkDescriptorPoolCreateInfo pool_info{VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                             nullptr, 0, MAX_SOURCES, 2, sizes};
        CHECK(vkCreateDescriptorPool(device.handle, &pool_info, nullptr, &pool));
        VkPipelineLayoutCreateInfo layout_info{VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                               nullptr, 0, 1, &set_layout};
        CHECK(vkCreatePipelineLayout(device.handle, &layout_info, nullptr, &layout));

        VkShaderModuleCreateInfo code{VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                      nullptr, 0, sizeof present_spv, present_spv};
        VkShaderModule shader;
        CHECK(vkCreateShaderModule(device.handle, &code, nullptr, &shader));
        VkComputePipelineCreateInfo info{VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO};
        info.stage = {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO, nullptr, 0,
                      VK_SHADER_STAGE_COMPUTE_BIT, shader, "main"};
        info.layout = layout;
        CHECK(vkCreateComputePipelines(device.handle, VK_NULL_HANDLE, 1, &info, nullptr, &pipeline));
        vkDestroyShaderModule(device.handle, shader, nullptr);
    }

    ~PresentPass() {
        vkDestroyPipeline(device.handle, pipeline, nullptr);
        vkDestroyPipelineLayout(device.handle, layout, nullptr);
        vkDestroyDescriptorPool(device.handle, pool, nullptr);
        vkDestroyDescriptorSetLayout(device.handle, set_layout, nullptr);
        vkDestroySampler(device.handle, sampler, nullptr);
    }

    VkDescriptorSet describe(const Image& source, const Image& target) const {
        VkDescriptorSetAllocateInfo info{VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, nullptr, pool, 1, &set_layout};
        VkDescriptorSet set;
        CHECK(vkAllocateDescriptorSets(device.handle, &info, &set));
        VkDescriptorImageInfo from{sampler, source.view, GENERAL}, to{VK_NULL_HANDLE, target.view, GENERAL};
        constexpr auto write = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET;
        VkWriteDescriptorSet writes[] = {
            {write, nullptr, set, 0, 0, 1, VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER, &from},
            {write, nullptr, set, 1, 0, 1, VK_DESCRIPTOR_TYPE_STORAGE_IMAGE, &to}};
        vkUpdateDescriptorSets(device.handle, 2, writes, 0, nullptr);
        return set;
    }

    void bind(VkCommandBuffer buffer, const Image& source, const Image& target) const { bind(buffer, describe(source, target)); }

    void bind(VkCommandBuffer buffer, VkDescriptorSet set) const {
        vkCmdBindPipeline(buffer, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
        vkCmdBindDescriptorSets(buffer, VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0, 1, &set, 0, nullptr);
    }

    static void dispatch(VkCommandBuffer buffer, Shape shape) {
        after_writes(buffer, SHADER);
        draw(buffer, shape);
    }

    static void draw(VkCommandBuffer buffer, Shape shape) {
        vkCmdDispatch(buffer, (shape.width + TILE_WIDTH - 1) / TILE_WIDTH,
                      (shape.height + TILE_HEIGHT - 1) / TILE_HEIGHT, 1);
    }
};
