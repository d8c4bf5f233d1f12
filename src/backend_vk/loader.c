#include "backend_vk/loader.h"

#include <dlfcn.h>
#include <pthread.h>

#define LOADER_NAME "libvulkan.so.1"

static pthread_once_t loader_once = PTHREAD_ONCE_INIT;
static PFN_vkGetInstanceProcAddr find_function;
static bool forked;

// Shared, and never destroyed: that would unload the drivers, and NVIDIA's loads only a few dozen times in a process.
static VkInstance instance;
static pthread_mutex_t instance_lock = PTHREAD_MUTEX_INITIALIZER;

static void note_fork() { forked = true; }

static void open_loader() {
    void *loader = dlopen(LOADER_NAME, RTLD_NOW | RTLD_LOCAL);
    if (!loader || pthread_atfork(nullptr, nullptr, note_fork) != 0) return;
    find_function = (PFN_vkGetInstanceProcAddr)dlsym(loader, "vkGetInstanceProcAddr");
}

bool te_vk_is_forked() { return forked; }

te_status te_vk_check_process() {
    return forked ? te_fail(TE_ERR_DEVICE, "Vulkan cannot be used in a process forked from one that has used it")
                  : TE_OK;
}

te_status te_vk_status(VkResult result, const char *doing) {
    switch (result) {
    case VK_SUCCESS: return TE_OK;
    case VK_ERROR_OUT_OF_HOST_MEMORY: return te_fail(TE_ERR_MEMORY, "out of host memory while %s", doing);
    case VK_ERROR_TOO_MANY_OBJECTS:
    case VK_ERROR_OUT_OF_DEVICE_MEMORY: return te_fail(TE_ERR_MEMORY, "out of device memory while %s", doing);
    case VK_ERROR_DEVICE_LOST: return te_fail(TE_ERR_DEVICE, "the Vulkan device was lost while %s", doing);
    case VK_ERROR_INCOMPATIBLE_DRIVER: return te_fail(TE_ERR_DEVICE, "no Vulkan driver was found");
    default: return te_fail(TE_ERR_DEVICE, "Vulkan error %d while %s", (int)result, doing);
    }
}

static te_status create_instance() {
    VkApplicationInfo application = {VK_STRUCTURE_TYPE_APPLICATION_INFO, .pEngineName = "tensorexpr",
                                     .apiVersion = VK_API_VERSION_1_3};
    VkInstanceCreateInfo info = {VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &application};
    PFN_vkCreateInstance create = (PFN_vkCreateInstance)find_function(nullptr, "vkCreateInstance");
    VkInstance created;
    TE_TRY(te_vk_status(create(&info, nullptr, &created), "creating an instance"));
    instance = created;
    return TE_OK;
}

te_status te_vk_open_instance(te_vk_api *api) {
    TE_TRY(te_vk_check_process());
    pthread_once(&loader_once, open_loader);
    if (!find_function) return te_fail(TE_ERR_DEVICE, "cannot open the Vulkan loader, " LOADER_NAME);
    if (!find_function(nullptr, "vkEnumerateInstanceVersion"))
        return te_fail(TE_ERR_DEVICE, "the Vulkan loader knows only Vulkan 1.0");
    pthread_mutex_lock(&instance_lock);
    te_status status = instance ? TE_OK : create_instance();
    pthread_mutex_unlock(&instance_lock);
    TE_TRY(status);
    api->instance = instance;
    api->GetInstanceProcAddr = find_function;
#define FIND(name) api->name = (PFN_vk##name)find_function(instance, "vk" #name);
    TE_VK_INSTANCE_FUNCTIONS(FIND)
#undef FIND
    return TE_OK;
}

void te_vk_find_device_functions(te_vk_api *api, VkDevice device) {
#define FIND(name) api->name = (PFN_vk##name)api->GetDeviceProcAddr(device, "vk" #name);
    TE_VK_DEVICE_FUNCTIONS(FIND)
#undef FIND
}
