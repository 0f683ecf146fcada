// Stands in front of the real Vulkan loader, and so above the validation layer. It fails calls and counts objects.
// For the fake CUDA it also exports semaphores and launches kernels, which lavapipe cannot.

#include <dlfcn.h>
#include <unistd.h>
#include <vulkan/vulkan.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "launches.h"
#include "ledger.h"

namespace {

// Every function here takes only integers and pointers, at most eight, so one signature passes them all on.
using Arguments = uint64_t[8];
using Function = VkResult (*)(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t);

struct Hook {
    Function wrapper;
    bool destroys;
    Function real = nullptr;
};

const std::vector<std::string> FAKE_EXTENSIONS = {VK_KHR_EXTERNAL_SEMAPHORE_FD_EXTENSION_NAME, VK_NVX_IMAGE_VIEW_HANDLE_EXTENSION_NAME,
                                                  VK_NVX_BINARY_IMPORT_EXTENSION_NAME};

PFN_vkGetInstanceProcAddr real_lookup;
VkInstance newest_instance;
std::set<VkDevice> devices;
std::map<uint64_t, std::pair<VkDevice, VkSemaphore>> exported_semaphores;

VkResult intercept(const char* name, Arguments arguments);

#define HOOK(name, destroys)                                                                               \
    {#name,                                                                                                \
     {[](uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e, uint64_t f, uint64_t g, uint64_t h) { \
          Arguments arguments = {a, b, c, d, e, f, g, h};                                                  \
          return intercept(#name, arguments);                                                              \
      },                                                                                                   \
      destroys}},
#define FALLIBLE(name) HOOK(name, false)
#define DESTRUCTOR(name) HOOK(name, true)

std::map<std::string, Hook> hooks = {
#include "functions.inc"
    FALLIBLE(vkCreateXlibSurfaceKHR) FALLIBLE(vkCreateXcbSurfaceKHR) FALLIBLE(vkCreateWaylandSurfaceKHR)};

#define REAL(name) reinterpret_cast<PFN_##name>(hooks.at(#name).real)

// Takes a structure out of a chain that the caller made for this one call.
template <class T>
T* unlink(uint64_t chain, VkStructureType type) {
    for (auto* link = reinterpret_cast<VkBaseOutStructure*>(chain); link->pNext; link = link->pNext)
        if (link->pNext->sType == type) return reinterpret_cast<T*>(std::exchange(link->pNext, link->pNext->pNext));
    return nullptr;
}

VkResult forward(const std::string& name, Arguments a) {
    return hooks.at(name).real(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7]);
}

VkResult offer_fake_extensions(Arguments a) {
    auto* count = reinterpret_cast<uint32_t*>(a[2]);
    auto* extensions = reinterpret_cast<VkExtensionProperties*>(a[3]);
    const VkResult result = forward("vkEnumerateDeviceExtensionProperties", a);
    for (const std::string& name : FAKE_EXTENSIONS) {
        if (std::getenv("FAKE_NO_LAUNCHES") && name == FAKE_EXTENSIONS.back()) continue;
        if (extensions) std::strcpy(extensions[*count].extensionName, name.c_str()), extensions[*count].specVersion = 3;
        ++*count;
    }
    return result;
}

VkResult create_device_without_fake_extensions(Arguments a) {
    auto info = *reinterpret_cast<VkDeviceCreateInfo*>(a[1]);
    std::vector<const char*> names;
    std::copy_if(info.ppEnabledExtensionNames, info.ppEnabledExtensionNames + info.enabledExtensionCount,
                 std::back_inserter(names),
                 [](const char* name) { return !std::count(FAKE_EXTENSIONS.begin(), FAKE_EXTENSIONS.end(), name); });
    info.ppEnabledExtensionNames = names.data();
    info.enabledExtensionCount = names.size();
    a[1] = reinterpret_cast<uint64_t>(&info);
    return forward("vkCreateDevice", a);
}

// The fake CUDA's memory has no bytes, so an import of it is a new allocation that takes the descriptor.
VkResult allocate_in_place_of_import(Arguments a) {
    const auto* import = unlink<VkImportMemoryFdInfoKHR>(a[1], VK_STRUCTURE_TYPE_IMPORT_MEMORY_FD_INFO_KHR);
    if (import && exported_as(import->fd) != Exported::Memory) return VK_ERROR_INVALID_EXTERNAL_HANDLE;
    const VkResult result = forward("vkAllocateMemory", a);
    if (import && result == VK_SUCCESS) close(import->fd);
    return result;
}

VkResult pose_as_gpu(const std::string& name, Arguments a) {
    if (name == "vkEnumerateDeviceExtensionProperties") return offer_fake_extensions(a);
    if (name == "vkCreateDevice") return create_device_without_fake_extensions(a);
    if (name == "vkAllocateMemory") return allocate_in_place_of_import(a);
    if (fake_launch_object(name, a)) return VK_SUCCESS;
    if (name == "vkQueueSubmit" && uint32_t(a[1]) != 0)
        log_command("submit " + std::to_string(reinterpret_cast<VkSubmitInfo*>(a[2])->waitSemaphoreCount));
    if (name == "vkGetSemaphoreFdKHR") {
        const int fd = *reinterpret_cast<int*>(a[2]) = new_descriptor();
        note_export(fd, Exported::Semaphore);
        exported_semaphores[file_id(fd)] = {VkDevice(a[0]), reinterpret_cast<VkSemaphoreGetFdInfoKHR*>(a[1])->semaphore};
        return VK_SUCCESS;
    }
    if (name == "vkCreateSemaphore") unlink<void>(a[1], VK_STRUCTURE_TYPE_EXPORT_SEMAPHORE_CREATE_INFO);
    if (name == "vkDestroySemaphore")
        for (auto at = exported_semaphores.begin(); at != exported_semaphores.end();)
            at = at->second == std::pair(VkDevice(a[0]), VkSemaphore(a[1])) ? exported_semaphores.erase(at) : ++at;
    const VkResult result = forward(name, a);
    if (name == "vkGetMemoryFdKHR" && result == VK_SUCCESS) note_export(*reinterpret_cast<int*>(a[2]), Exported::Memory);
    return result;
}

// The kind of object that a function makes or destroys, or nothing.
std::string kind_of(const std::string& name) {
    if (name == "vkAllocateMemory" || name == "vkFreeMemory") return "VkDeviceMemory";
    for (const std::string verb : {"vkCreate", "vkDestroy"})
        if (name.rfind(verb, 0) == 0) {
            for (const std::string family : {"Surface", "Pipelines"})
                if (name.find(family) != std::string::npos) return family == "Surface" ? "VkSurfaceKHR" : "VkPipeline";
            return "Vk" + name.substr(verb.size());
        }
    return "";
}

// The calls that report a lost device.
bool sees_loss(const std::string& name) {
    static const std::set<std::string> names = {
        "vkQueueSubmit",   "vkQueuePresentKHR",     "vkWaitSemaphores",      "vkGetSemaphoreCounterValue",
        "vkWaitForFences", "vkAcquireNextImageKHR", "vkGetQueryPoolResults",
    };
    return names.count(name);
}

void keep_books(const std::string& name, Arguments a) {
    const bool destroys = hooks.at(name).destroys, is_root = name == "vkDestroyInstance" || name == "vkDestroyDevice";
    if (!kind_of(name).empty() && (!destroys || a[is_root ? 0 : 1])) count_live(kind_of(name), destroys ? -1 : 1);
    if (name == "vkCreateDevice") devices.insert(*reinterpret_cast<VkDevice*>(a[3]));
    if (name == "vkDestroyDevice") devices.erase(VkDevice(a[0]));
    if (name != "vkCreateInstance") return;
    newest_instance = *reinterpret_cast<VkInstance*>(a[2]);
    // These are the loader's trampolines, which serve every instance and device.
    for (auto& [each, hook] : hooks)
        if (const auto real = real_lookup(newest_instance, each.c_str())) hook.real = reinterpret_cast<Function>(real);
    // Now, since CUDA may ask for it after this instance has gone.
    uint8_t uuid[VK_UUID_SIZE];
    lavapipe_uuid(uuid);
}

// Stays in a submit for a moment, and tells whether another thread was in one already.
bool meets_another_submit() {
    static std::atomic<int> inside;
    const bool has_met = inside++ > 0;
    usleep(1000);
    inside--;
    return has_met;
}

VkResult intercept(const char* function, Arguments a) {
    const std::string name = function;
    const bool has_met = name == "vkQueueSubmit" && std::getenv("FAKE_SLOW_SUBMITS") && meets_another_submit();
    std::lock_guard lock(alone);
    if (has_met) violation("two threads submitted at once");
    const bool destroys = hooks.at(name).destroys;
    const auto failure = VkResult(destroys ? 0 : injected(function, name == "vkGetSemaphoreCounterValue" ? a[1] : 0));
    // On a lost device all work counts as finished, and here it has to be so.
    if (is_vulkan_lost())
        for (VkDevice device : devices) REAL(vkDeviceWaitIdle)(device);
    if (is_vulkan_lost() && sees_loss(name)) return VK_ERROR_DEVICE_LOST;
    // A present that is out of date still consumes its semaphore and its image.
    if (failure == VK_ERROR_OUT_OF_DATE_KHR && name == "vkQueuePresentKHR") forward(name, a);
    if (failure) return failure;

    const VkResult result = fakes_cuda ? pose_as_gpu(name, a) : forward(name, a);
    if (destroys || result == VK_SUCCESS) keep_books(name, a);
    return result;
}

// Binary semaphores are always exportable, so only a question about timelines finds FAKE_NO_TIMELINE_EXPORT.
void describe_semaphore_export(VkPhysicalDevice, const VkPhysicalDeviceExternalSemaphoreInfo* query,
                               VkExternalSemaphoreProperties* answer) {
    const auto* type = static_cast<const VkSemaphoreTypeCreateInfo*>(query->pNext);
    const bool is_timeline = type && type->semaphoreType == VK_SEMAPHORE_TYPE_TIMELINE;
    const bool is_refused = is_timeline && std::getenv("FAKE_NO_TIMELINE_EXPORT");
    answer->externalSemaphoreFeatures = is_refused ? 0 : VK_EXTERNAL_SEMAPHORE_FEATURE_EXPORTABLE_BIT;
}

PFN_vkVoidFunction wrapped(const char* name, PFN_vkVoidFunction real) {
    if (fakes_cuda && std::strcmp(name, "vkGetPhysicalDeviceExternalSemaphoreProperties") == 0)
        return reinterpret_cast<PFN_vkVoidFunction>(describe_semaphore_export);
    if (const auto own = fakes_cuda ? launch_hook(name, [&] { return real_lookup(newest_instance, name); }) : nullptr) return own;
    const auto hook = hooks.find(name);
    const bool exists = real || (fakes_cuda && (std::strcmp(name, "vkGetSemaphoreFdKHR") == 0 || std::strstr(name, "NVX")));
    return exists && hook != hooks.end() ? reinterpret_cast<PFN_vkVoidFunction>(hook->second.wrapper) : real;
}

PFN_vkGetDeviceProcAddr real_device_lookup;

PFN_vkVoidFunction device_lookup(VkDevice device, const char* name) {
    return wrapped(name, real_device_lookup(device, name));
}

}  // namespace

void lavapipe_uuid(uint8_t* uuid) {
    static VkPhysicalDeviceIDProperties ids{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES};
    static const bool is_known = [] {
        VkPhysicalDevice all[16];
        uint32_t count = std::size(all);
        REAL(vkEnumeratePhysicalDevices)(newest_instance, &count, all);
        const auto describe = real_lookup(newest_instance, "vkGetPhysicalDeviceProperties2");
        return std::any_of(all, all + count, [&](VkPhysicalDevice device) {
            VkPhysicalDeviceProperties2 found{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &ids};
            reinterpret_cast<PFN_vkGetPhysicalDeviceProperties2>(describe)(device, &found);
            return found.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
        });
    }();
    if (is_known) std::memcpy(uuid, ids.deviceUUID, VK_UUID_SIZE);
}

bool has_reached(uint64_t semaphore, uint64_t value) {
    const auto found = exported_semaphores.find(semaphore);
    uint64_t now = value;
    if (found != exported_semaphores.end())
        REAL(vkGetSemaphoreCounterValue)(found->second.first, found->second.second, &now);
    return now >= value;
}

void signal_from_cuda(uint64_t semaphore, uint64_t value) {
    const auto found = exported_semaphores.find(semaphore);
    if (found == exported_semaphores.end()) return;
    const VkSemaphoreSignalInfo info{VK_STRUCTURE_TYPE_SEMAPHORE_SIGNAL_INFO, nullptr, found->second.second, value};
    REAL(vkSignalSemaphore)(found->second.first, &info);
}

extern "C" {

bool injection_start(const char* real_loader, bool with_fake_cuda) {
    fakes_cuda = with_fake_cuda;
    void* loader = dlopen(real_loader, RTLD_NOW);
    real_lookup = reinterpret_cast<PFN_vkGetInstanceProcAddr>(loader ? dlsym(loader, "vkGetInstanceProcAddr") : nullptr);
    if (!real_lookup) return false;
    for (auto& [name, hook] : hooks) hook.real = reinterpret_cast<Function>(real_lookup(nullptr, name.c_str()));
    return true;
}

PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance, const char* name) {
    std::lock_guard lock(alone);
    const PFN_vkVoidFunction real = real_lookup(instance, name);
    if (!real || std::strcmp(name, "vkGetDeviceProcAddr") != 0) return wrapped(name, real);
    real_device_lookup = reinterpret_cast<PFN_vkGetDeviceProcAddr>(real);
    return reinterpret_cast<PFN_vkVoidFunction>(device_lookup);
}
}
