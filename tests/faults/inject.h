// Makes a chosen call inside the library fail.
#ifndef TESTS_FAULTS_INJECT_H
#define TESTS_FAULTS_INJECT_H

#include "kernel/device.h"

typedef enum {
    HOST_MEMORY,   // a function of base/alloc.h
    DEVICE_MEMORY, // a back end's `allocate`
    DRIVER_MEMORY  // a Vulkan call that allocates
} fault;

// Lets `successes` calls of one kind pass and fails the next, and all later ones too if the fault `lasts`.
void arm(fault kind, long successes, bool lasts);

// Returns whether a call has failed since `arm`.
bool disarm();

// Counts a call, and says whether it is to fail.
bool strikes(fault kind);

// Puts DEVICE_MEMORY into a device that has just been opened.
void intercept(te_device *device);

#endif
