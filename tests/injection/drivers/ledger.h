// What the wrapped Vulkan loader and the fake CUDA share: which call is to fail, and what is alive.
#pragma once

#include <cstdint>
#include <mutex>
#include <string>

// Held during every call. The fake CUDA calls Vulkan, and the validation layer cannot take two calls at once.
extern std::recursive_mutex alone;

// Whether lavapipe poses as a GPU that the fake CUDA knows.
extern bool fakes_cuda;

// Counts a call, and gives the status that it must fail with, or 0. A loop that polls counts once for each `subject`.
int injected(const char* function, uint64_t subject = 0);

// Whether a failure that lasts has struck this API.
bool is_cuda_lost();
bool is_vulkan_lost();

void count_live(const std::string& kind, int change);

// Notes that the program broke a driver's rules.
void violation(const std::string& what);

// What an exported descriptor stands for.
enum class Exported { Nothing, Memory, Semaphore };
int new_descriptor();
void note_export(int fd, Exported kind);
Exported exported_as(int fd);
// The same for every copy of a descriptor, and 0 for a closed one.
uint64_t file_id(int fd);

// Vulkan's side of the fake CUDA. A semaphore is known by the `file_id` of an export of it.
void lavapipe_uuid(uint8_t* uuid);
bool has_reached(uint64_t semaphore, uint64_t value);
void signal_from_cuda(uint64_t semaphore, uint64_t value);
