// A Vulkan driver for tests: Mesa's software driver, made to report the least that Vulkan 1.1 allows. It lies below
// the validation layer, which therefore holds a program to those limits. It also counts calls, and fails them on request.
#include <dlfcn.h>
#include <stdatomic.h>
#include <string.h>
#include <vulkan/vk_icd.h>

static PFN_vk_icdGetInstanceProcAddr next_instance;
static PFN_vkGetDeviceProcAddr next_GetDeviceProcAddr;
static PFN_vkGetPhysicalDeviceProperties next_GetPhysicalDeviceProperties;
static PFN_vkGetPhysicalDeviceProperties2 next_GetPhysicalDeviceProperties2;
static PFN_vkEnumerateDeviceExtensionProperties next_EnumerateDeviceExtensionProperties;
static PFN_vkGetPhysicalDeviceFeatures next_GetPhysicalDeviceFeatures;
static PFN_vkGetPhysicalDeviceFeatures2 next_GetPhysicalDeviceFeatures2;

static void lower(VkPhysicalDeviceProperties *p) {
	strcpy(p->deviceName, "minimal");
	p->apiVersion = VK_API_VERSION_1_1;
	VkPhysicalDeviceLimits *l = &p->limits;
	l->maxStorageBufferRange = 1 << 27;
	l->maxUniformBufferRange = 1 << 14;
	l->maxPushConstantsSize = 128;
	l->maxMemoryAllocationCount = 4096;
	l->maxBoundDescriptorSets = 4;
	l->maxPerStageDescriptorStorageBuffers = 4;
	l->maxComputeSharedMemorySize = 1 << 14;
	l->maxComputeWorkGroupCount[0] = 65535;
	l->maxComputeWorkGroupInvocations = l->maxComputeWorkGroupSize[0] = 128;
	l->minStorageBufferOffsetAlignment = l->minUniformBufferOffsetAlignment = 256;
}

static void GetPhysicalDeviceProperties(VkPhysicalDevice d, VkPhysicalDeviceProperties *p) {
	next_GetPhysicalDeviceProperties(d, p);
	lower(p);
}

static void GetPhysicalDeviceProperties2(VkPhysicalDevice d, VkPhysicalDeviceProperties2 *p) {
	next_GetPhysicalDeviceProperties2(d, p);
	lower(&p->properties);
	for (VkBaseOutStructure *s = p->pNext; s; s = s->pNext) {
		if (s->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES)
			((VkPhysicalDeviceSubgroupProperties *)s)->supportedOperations = VK_SUBGROUP_FEATURE_BASIC_BIT;
		if (s->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES)
			((VkPhysicalDeviceMaintenance3Properties *)s)->maxMemoryAllocationSize = 1 << 30;
	}
}

static void GetPhysicalDeviceFeatures(VkPhysicalDevice d, VkPhysicalDeviceFeatures *f) {
	*f = (VkPhysicalDeviceFeatures){.robustBufferAccess = VK_TRUE};
}

static void GetPhysicalDeviceFeatures2(VkPhysicalDevice d, VkPhysicalDeviceFeatures2 *f) {
	next_GetPhysicalDeviceFeatures2(d, f);
	GetPhysicalDeviceFeatures(d, &f->features);
	for (VkBaseOutStructure *s = f->pNext; s; s = s->pNext)
		if (s->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_16BIT_STORAGE_FEATURES)
			((VkPhysicalDevice16BitStorageFeatures *)s)->storageBuffer16BitAccess = VK_FALSE;
}

static VkResult EnumerateDeviceExtensionProperties(VkPhysicalDevice d, const char *layer, uint32_t *count, VkExtensionProperties *p) {
	*count = 0;
	return VK_SUCCESS;
}

// The commands that are counted. The arguments of each fit in ten words, which are passed on whatever they are.
#define COMMANDS(X) \
	X(CreateBuffer) X(DestroyBuffer) X(AllocateMemory) X(FreeMemory) X(CreateShaderModule) X(DestroyShaderModule) \
	X(CreateComputePipelines) X(DestroyPipeline) X(CreatePipelineLayout) X(DestroyPipelineLayout) \
	X(CreateDescriptorSetLayout) X(DestroyDescriptorSetLayout) X(CreateDescriptorPool) X(DestroyDescriptorPool) \
	X(CreateCommandPool) X(DestroyCommandPool) X(CreateFence) X(DestroyFence) X(CreateQueryPool) X(DestroyQueryPool) \
	X(BeginCommandBuffer) X(CmdPipelineBarrier) X(CmdCopyBuffer) X(QueueSubmit) X(WaitForFences)

typedef uintptr_t w;

// calls_NAME counts the calls that were passed on. While result_NAME is not 0, it is returned in their place.
#define DEFINE(name) \
	_Atomic int32_t calls_vk##name, result_vk##name; \
	static w (*next_##name)(w, w, w, w, w, w, w, w, w, w); \
	static w name(w a, w b, w c, w d, w e, w f, w g, w h, w i, w j) { \
		if (result_vk##name) \
			return result_vk##name; \
		calls_vk##name++; \
		return next_##name(a, b, c, d, e, f, g, h, i, j); \
	}
COMMANDS(DEFINE)

#define REPLACE(command) \
	if (found && !strcmp(name, "vk" #command)) { \
		next_##command = (void *)found; \
		return (PFN_vkVoidFunction)command; \
	}

static PFN_vkVoidFunction GetDeviceProcAddr(VkDevice device, const char *name) {
	PFN_vkVoidFunction found = next_GetDeviceProcAddr(device, name);
	REPLACE(GetDeviceProcAddr)
	COMMANDS(REPLACE)
	return found;
}

PFN_vkVoidFunction vk_icdGetInstanceProcAddr(VkInstance instance, const char *name) {
	PFN_vkVoidFunction found = next_instance(instance, name);
	REPLACE(GetDeviceProcAddr)
	REPLACE(GetPhysicalDeviceProperties)
	REPLACE(GetPhysicalDeviceProperties2)
	REPLACE(GetPhysicalDeviceFeatures)
	REPLACE(GetPhysicalDeviceFeatures2)
	REPLACE(EnumerateDeviceExtensionProperties)
	return found;
}

VkResult vk_icdNegotiateLoaderICDInterfaceVersion(uint32_t *version) {
	void *mesa = dlopen("libvulkan_lvp.so", RTLD_NOW | RTLD_LOCAL);
	if (!mesa)
		return VK_ERROR_INCOMPATIBLE_DRIVER;
	next_instance = dlsym(mesa, "vk_icdGetInstanceProcAddr");
	if (*version > 5)
		*version = 5;
	return ((PFN_vkNegotiateLoaderICDInterfaceVersion)dlsym(mesa, "vk_icdNegotiateLoaderICDInterfaceVersion"))(version);
}
