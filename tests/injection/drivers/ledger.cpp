#include "ledger.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include <map>
#include <set>
#include <thread>
#include <utility>

std::recursive_mutex alone;
bool fakes_cuda;

namespace {

struct Plan {
    std::string function;
    int nth = 0, status = 0;
    bool lasts = false, has_struck = false;
} plan;

std::map<std::string, int> calls, live;
std::map<uint64_t, Exported> exports;
std::string violations;

// How often these are called depends on timing.
const std::set<std::string> polls = {
    "vkGetSemaphoreCounterValue", "vkWaitSemaphores", "vkWaitForFences", "vkAcquireNextImageKHR", "cuEventQuery",
};

// What each thread has polled since its last other call.
std::map<std::thread::id, std::set<std::pair<std::string, uint64_t>>> polled_by;

const char* listed(const std::map<std::string, int>& counts) {
    thread_local std::string text;
    text.clear();
    for (const auto& [name, count] : counts)
        if (count != 0) text += name + " " + std::to_string(count) + "\n";
    return text.c_str();
}

bool is_lost(const char* prefix) { return plan.lasts && plan.has_struck && plan.function.rfind(prefix, 0) == 0; }

}  // namespace

int injected(const char* function, uint64_t subject) {
    auto& polled = polled_by[std::this_thread::get_id()];
    if (!polls.count(function)) polled.clear();
    else if (!polled.emplace(function, subject).second) return 0;
    if (++calls[function] != plan.nth || plan.function != function) return 0;
    plan.has_struck = true;
    return plan.status;
}

bool is_cuda_lost() { return is_lost("cu"); }
bool is_vulkan_lost() { return is_lost("vk"); }

void count_live(const std::string& kind, int change) { live[kind] += change; }

void violation(const std::string& what) { violations += what + "\n"; }

int new_descriptor() { return memfd_create("fake", MFD_CLOEXEC); }

uint64_t file_id(int fd) {
    struct stat status;
    return fstat(fd, &status) == 0 ? status.st_ino ^ uint64_t(status.st_dev) << 40 : 0;
}

void note_export(int fd, Exported kind) { exports[file_id(fd)] = kind; }

Exported exported_as(int fd) { return exports[file_id(fd)]; }

extern "C" {

// Starts counting afresh, and makes the `nth` call of `function` fail. With `lasts`, its API is lost from then on.
void injection_plan(const char* function, int nth, int status, bool lasts) {
    std::lock_guard lock(alone);
    plan = {function, nth, status, lasts, false};
    calls.clear();
    polled_by.clear();
}

bool injection_has_struck() {
    std::lock_guard lock(alone);
    return plan.has_struck;
}

// Lines of a name and a count.
const char* injection_calls() {
    std::lock_guard lock(alone);
    return listed(calls);
}

const char* injection_live() {
    std::lock_guard lock(alone);
    return listed(live);
}

const char* injection_violations() {
    std::lock_guard lock(alone);
    thread_local std::string copy;
    return (copy = std::exchange(violations, "")).c_str();
}
}
