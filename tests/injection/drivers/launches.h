// Vulkan's launches of CUDA kernels, which lavapipe lacks, and a log of the commands around them.
#pragma once

#include <vulkan/vulkan.h>

#include <functional>
#include <string>

// Does a call that creates or destroys a module or a function, and gives whether it is one. It notes submits too.
bool fake_launch_object(const std::string& name, const uint64_t* arguments);

// Our own version of a function that is not fallible, or null. `find_real` gives the loader's.
PFN_vkVoidFunction launch_hook(const std::string& name, std::function<PFN_vkVoidFunction()> find_real);

void log_command(const std::string& line);
