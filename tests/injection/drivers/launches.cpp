#include "launches.h"

#include <cstring>
#include <map>
#include <set>
#include <sstream>
#include <utility>

#include "ledger.h"

namespace {

std::string commands;
std::set<uint64_t> modules;
// As in NVIDIA's driver, a module's data goes to the device with the next submit.
std::set<uint64_t> modules_to_upload;
// The name and the module of each.
std::map<uint64_t, std::pair<std::string, uint64_t>> functions;
std::map<std::pair<VkImageView, VkSampler>, uint32_t> handles;
// These are the loader's trampolines, which serve every device.
std::map<std::string, PFN_vkVoidFunction> real;

#define REAL(name) reinterpret_cast<PFN_##name>(real.at(#name))

// Surfaces count from 0x5000, and textures from 0x7000 with their sampler in the upper half.
uint32_t get_surface(VkDevice, const VkImageViewHandleInfoNVX* info) {
    std::lock_guard lock(alone);
    if (injected("vkGetImageViewHandleNVX")) return 0;
    if (info->descriptorType != VK_DESCRIPTOR_TYPE_STORAGE_IMAGE) violation("a 32-bit handle has no room for a sampler");
    return handles.try_emplace({info->imageView, info->sampler}, 0x5000 + handles.size()).first->second;
}

uint64_t get_texture(VkDevice, const VkImageViewHandleInfoNVX* info) {
    std::lock_guard lock(alone);
    if (injected("vkGetImageViewHandle64NVX")) return 0;
    if (info->descriptorType != VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER || !info->sampler) violation("a texture has no sampler");
    return handles.try_emplace({info->imageView, info->sampler}, 0x7000 + handles.size()).first->second | uint64_t(1) << 32;
}

void launch(VkCommandBuffer, const VkCuLaunchInfoNVX* info) {
    std::lock_guard lock(alone);
    const auto function = functions.find(uint64_t(info->function));
    const auto* extras = reinterpret_cast<const uint64_t*>(info->pExtras);
    if (function == functions.end()) return violation("a function that is not alive was launched");
    if (info->paramCount || info->extraCount != 1 || extras[0] != 1 || extras[2] != 2 || extras[4] != 0)
        return violation("a launch's arguments are not in the one form that is known to work");
    std::ostringstream line;
    line << "launch " << function->second.first << ' ' << info->gridDimX << 'x' << info->gridDimY << 'x' << info->gridDimZ
         << ' ' << info->blockDimX << 'x' << info->blockDimY << 'x' << info->blockDimZ << ' ' << info->sharedMemBytes << std::hex;
    for (size_t at = 0; at < *reinterpret_cast<const size_t*>(extras[3]); at += 8) {
        uint64_t word;
        std::memcpy(&word, reinterpret_cast<const char*>(extras[1]) + at, 8);
        line << ' ' << word;
    }
    log_command(line.str());
}

std::string kind(VkAccessFlags access) {
    if (access & (VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT)) return "any";
    if (access & VK_ACCESS_SHADER_WRITE_BIT) return "shader";
    return access & VK_ACCESS_TRANSFER_WRITE_BIT ? "copy" : "nothing";
}

template <class Barrier>
std::string handing(const Barrier& barrier) {
    if (barrier.srcQueueFamilyIndex == VK_QUEUE_FAMILY_EXTERNAL)
        return barrier.dstAccessMask ? "acquire for " + kind(barrier.dstAccessMask) : "acquire";
    return barrier.dstQueueFamilyIndex == VK_QUEUE_FAMILY_EXTERNAL ? "release" : "transition";
}

void barrier(VkCommandBuffer to, VkPipelineStageFlags after, VkPipelineStageFlags before, VkDependencyFlags flags,
             uint32_t count, const VkMemoryBarrier* global, uint32_t buffer_count, const VkBufferMemoryBarrier* buffers,
             uint32_t image_count, const VkImageMemoryBarrier* images) {
    for (uint32_t i = 0; i < count; i++) log_command("order " + kind(global[i].srcAccessMask) + " " + kind(global[i].dstAccessMask));
    for (uint32_t i = 0; i < buffer_count; i++) log_command(handing(buffers[i]) + " buffer");
    for (uint32_t i = 0; i < image_count; i++)
        log_command(handing(images[i]) + " image " + std::to_string(images[i].oldLayout) + " " + std::to_string(images[i].newLayout));
    REAL(vkCmdPipelineBarrier)(to, after, before, flags, count, global, buffer_count, buffers, image_count, images);
}

void dispatch(VkCommandBuffer to, uint32_t x, uint32_t y, uint32_t z) {
    log_command("dispatch");
    REAL(vkCmdDispatch)(to, x, y, z);
}

void copy_buffer(VkCommandBuffer to, VkBuffer source, VkBuffer target, uint32_t count, const VkBufferCopy* regions) {
    log_command("copy " + std::to_string(regions->size));
    REAL(vkCmdCopyBuffer)(to, source, target, count, regions);
}

}  // namespace

void log_command(const std::string& line) {
    std::lock_guard lock(alone);
    // Most tests never read it.
    if (commands.size() < 1 << 20) commands += line + "\n";
}

bool fake_launch_object(const std::string& name, const uint64_t* a) {
    static uint64_t last = 0;
    if (name == "vkCreateCuModuleNVX") {
        const auto* info = reinterpret_cast<const VkCuModuleCreateInfoNVX*>(a[1]);
        const auto* text = static_cast<const char*>(info->pData);
        if (strnlen(text, info->dataSize) != info->dataSize - 1) violation("PTX does not end in its one NUL");
        modules.insert(*reinterpret_cast<uint64_t*>(a[3]) = ++last);
        modules_to_upload.insert(last);
    } else if (name == "vkCreateCuFunctionNVX") {
        const auto* info = reinterpret_cast<const VkCuFunctionCreateInfoNVX*>(a[1]);
        if (!modules.count(uint64_t(info->module))) violation("a function was made of a module that is not alive");
        functions[*reinterpret_cast<uint64_t*>(a[3]) = ++last] = {info->pName, uint64_t(info->module)};
        modules_to_upload.insert(uint64_t(info->module));
    } else if (name == "vkDestroyCuModuleNVX") {
        for (const auto& [_, function] : functions)
            if (function.second == a[1]) violation("a module was destroyed before its function");
        if (!modules.erase(a[1])) violation("a module was destroyed twice");
        if (modules_to_upload.erase(a[1])) violation("a module was destroyed before its upload was submitted");
    } else if (name == "vkDestroyCuFunctionNVX") {
        if (!functions.erase(a[1])) violation("a function was destroyed twice");
    } else {
        if (name == "vkQueueSubmit") modules_to_upload.clear();
        return false;
    }
    return true;
}

PFN_vkVoidFunction launch_hook(const std::string& name, std::function<PFN_vkVoidFunction()> find_real) {
#define HOOK(name, function) {#name, reinterpret_cast<PFN_vkVoidFunction>(PFN_##name(function))}
    static const std::map<std::string, PFN_vkVoidFunction> hooks = {
        {"vkGetImageViewHandle64NVX", reinterpret_cast<PFN_vkVoidFunction>(get_texture)},
        HOOK(vkGetImageViewHandleNVX, get_surface), HOOK(vkCmdCuLaunchKernelNVX, launch), HOOK(vkCmdPipelineBarrier, barrier),
        HOOK(vkCmdDispatch, dispatch),             HOOK(vkCmdCopyBuffer, copy_buffer),
    };
    const auto hook = hooks.find(name);
    if (hook == hooks.end()) return nullptr;
    if (!real.count(name)) real[name] = find_real();
    return hook->second;
}

// The commands and submits since the last call, a line each.
extern "C" const char* injection_commands() {
    std::lock_guard lock(alone);
    thread_local std::string copy;
    return (copy = std::exchange(commands, "")).c_str();
}
