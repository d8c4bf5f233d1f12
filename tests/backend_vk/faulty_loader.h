// A Vulkan loader that passes all calls on to the real one, except as these switches say.
#ifndef TESTS_BACKEND_VK_FAULTY_LOADER_H
#define TESTS_BACKEND_VK_FAULTY_LOADER_H

typedef struct {
    bool lacks_int64, lacks_f64, out_of_memory, device_lost;
    bool raises_exceptions;       // of floating point, in many calls
    int allocations, submissions; // counted
} loader_switches;

extern loader_switches loader;

#endif
