// The driver API. Work on a stream is put off until something waits for it, so whoever reads a result or reuses memory too
// soon is found out. The environment describes the machine:
//
//   TENON_STANDIN_CHIP     the compute capability, such as 75
//   TENON_STANDIN_DEVICES  how many GPUs there are
//   TENON_STANDIN_DRIVER   the driver's version, such as 12040
//   TENON_STANDIN_MEMORY   the bytes of device memory
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "standin.h"

enum { MAX_DEVICES = 8, MAX_QUEUED = 1024 };

typedef enum { GONE, CONTEXT, MODULE, FUNCTION, STREAM, EVENT, GRAPH, GRAPH_EXEC, PINNED } Sort;
typedef struct Object Object;

typedef struct {
	enum { LAUNCH, TO_DEVICE, TO_HOST, ON_DEVICE, RECORD } kind;
	Object *object; // a function or an event
	u64 to, from, size;
	u32 blocks, shared;
	u64 *params;
} Command;

// An Object is what a handle points to. It is never freed, so a stale handle is always seen.
struct Object {
	Sort sort;
	Object *owner;     // the context; of a function, its module
	Command *commands; // of a stream or a graph
	int count;
	union {
		Program program;
		struct { const Kernel *kernel; unsigned max_shared; };
		Object *graph; // of which a GRAPH_EXEC was made
		struct { char *data; u64 size; Object *next; } pinned;
		struct { int pending; double ms; } event;
	};
};

// What tests may read.
long standin_objects, standin_device_bytes, standin_launches, standin_graphs, standin_graph_launches, standin_node_updates, standin_waits;
long standin_loaded_bytes;

// What tests may set.
long standin_forbids_bank_conflicts, standin_samples_blocks;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static jmp_buf failure;
static bool initialised;
static Object contexts[MAX_DEVICES], *pinned;
static const char *running;
static _Thread_local Object *stack[8];
static _Thread_local int depth;
static char message[1024];

void fail(int result, const char *format, ...) {
	va_list args;
	va_start(args, format);
	int n = running ? snprintf(message, sizeof message / 2, "%s: ", running) : 0;
	vsnprintf(message + n, sizeof message / 2, format, args);
	va_end(args);
	running = NULL, forget_global_users();
	longjmp(failure, result);
}

// API defines a function of the driver, which runs alone and may fail.
#define API(name, params, ...) \
	int name params { \
		pthread_mutex_lock(&lock); \
		int result = setjmp(failure); \
		if (!result) __VA_ARGS__ \
		pthread_mutex_unlock(&lock); \
		return result; \
	}

#define REQUIRE(condition) ((condition) ? (void)0 : fail(INVALID_VALUE, "%s requires %s", __func__, #condition))

static long setting(const char *name, long otherwise) { return getenv(name) ? atol(getenv(name)) : otherwise; }
static long chip(void) { return setting("TENON_STANDIN_CHIP", 90); }
static long memory(void) { return setting("TENON_STANDIN_MEMORY", 4l << 30); }

static long devices(void) {
	if (!initialised) fail(NOT_INITIALIZED, "cuInit has not been called");
	return setting("TENON_STANDIN_DEVICES", 1);
}

static int device(int ordinal) {
	if (ordinal < 0 || ordinal >= devices() || ordinal >= MAX_DEVICES) fail(INVALID_DEVICE, "there is no device %d", ordinal);
	return ordinal;
}

static Object *current(void) {
	if (!depth || stack[depth - 1]->sort != CONTEXT) fail(INVALID_CONTEXT, "this thread has no current context");
	return stack[depth - 1];
}

static Object *create(Sort sort) {
	Object *owner = current(), *o = calloc(1, sizeof *o);
	o->sort = sort, o->owner = owner, standin_objects++;
	return o;
}

static Object *check(Object *o, Sort sort) {
	if (!o || o->sort != sort) fail(INVALID_HANDLE, "a handle is null, of another kind, or used after free");
	if (sort == FUNCTION) check(o->owner, MODULE);
	else if (o->owner != current()) fail(INVALID_CONTEXT, "a handle belongs to another context");
	return o;
}

static void clear(Object *o) {
	while (o->count) free(o->commands[--o->count].params);
	free(o->commands), o->commands = NULL;
}

static void destroy(Object *o, Sort sort) { clear(check(o, sort)), o->sort = GONE, standin_objects--; }

// Devices and contexts.

int cuGetErrorName(int result, const char **name) { return (void)result, *name = "STAND_IN_ERROR", 0; }
int cuGetErrorString(int result, const char **text) { return (void)result, *text = message, 0; }
int cuDriverGetVersion(int *version) { return *version = setting("TENON_STANDIN_DRIVER", 12000), 0; }

API(cuInit, (unsigned flags), {
	REQUIRE(flags == 0);
	initialised = true;
	if (!devices()) fail(NO_DEVICE, "no CUDA-capable device is detected");
})
API(cuDeviceGetCount, (int *count), { *count = devices(); })
API(cuDeviceGet, (int *d, int ordinal), { *d = device(ordinal); })
API(cuDeviceGetName, (char *name, int size, int d), { device(d), snprintf(name, size, "Tenon's stand-in for a GPU"); })
API(cuDeviceTotalMem_v2, (size_t *bytes, int d), { device(d), *bytes = memory(); })
API(cuDeviceGetAttribute, (int *value, int attribute, int d), {
	enum { INTEGRATED = 18, MAJOR = 75, MINOR = 76 };
	REQUIRE(attribute == INTEGRATED || attribute == MAJOR || attribute == MINOR);
	device(d), *value = attribute == MAJOR ? chip() / 10 : attribute == MINOR ? chip() % 10 : 0;
})
API(cuDevicePrimaryCtxRetain, (Object **context, int d), { *context = &contexts[device(d)], contexts[d].sort = CONTEXT; })
API(cuCtxPushCurrent_v2, (Object *context), {
	REQUIRE(context && context->sort == CONTEXT && depth < 8);
	stack[depth++] = context;
})
API(cuCtxPopCurrent_v2, (Object **context), {
	Object *top = current();
	if (depth--, context) *context = top;
})

// Modules.

API(cuModuleLoadDataEx, (Object **module, const char *ptx, unsigned count, int *options, void **values), {
	enum { ERROR_LOG = 5, ERROR_LOG_SIZE = 6 };
	REQUIRE(count == 2 && options[0] == ERROR_LOG && options[1] == ERROR_LOG_SIZE);
	Program program = {0};
	current(), parse(&program, ptx);
	if (program.target > chip()) {
		snprintf(values[0], (size_t)values[1], "SM version specified by .target is higher than default SM version assumed");
		fail(INVALID_PTX, "a PTX JIT compilation failed");
	}
	*module = create(MODULE), (*module)->program = program;
})
API(cuModuleUnload, (Object *module), { destroy(module, MODULE), free_program(&module->program); })
API(cuModuleGetFunction, (Object **function, Object *module, const char *name), {
	const Program *p = &check(module, MODULE)->program;
	const Kernel *k = p->kernels;
	while (k < p->kernels + p->kernel_count && strcmp(k->name, name)) k++;
	if (k == p->kernels + p->kernel_count) fail(NOT_FOUND, "the module has no kernel %s", name);
	*function = calloc(1, sizeof(Object));
	**function = (Object){FUNCTION, module, .kernel = k, .max_shared = STATIC_SHARED - k->static_shared};
})
API(cuFuncSetAttribute, (Object *function, int attribute, int value), {
	enum { MAX_DYNAMIC_SHARED_SIZE_BYTES = 8 };
	int most = chip() == 75 ? 64 << 10 : chip() == 80 || chip() == 87 ? 163 << 10 : chip() == 90 ? MAX_SHARED : 99 << 10;
	REQUIRE(current() && attribute == MAX_DYNAMIC_SHARED_SIZE_BYTES && value >= 0);
	REQUIRE(check(function, FUNCTION)->kernel->static_shared + value <= most);
	function->max_shared = value;
})

// Memory.

API(cuMemGetInfo_v2, (size_t *available, size_t *total), { current(), *total = memory(), *available = memory() - standin_device_bytes; })
API(cuMemAlloc_v2, (u64 *address, size_t size), {
	REQUIRE(current() && size > 0);
	if ((long)size > memory() - standin_device_bytes) fail(OUT_OF_MEMORY, "out of memory");
	*address = new_region(GLOBAL, size, 256), standin_device_bytes += size;
})
API(cuMemFree_v2, (u64 address), {
	REQUIRE(current() && locate(address, 1, GLOBAL, 0, "cuMemFree") == region_of(address)->data);
	standin_device_bytes -= region_of(address)->size;
	free_region(address);
})
API(cuMemHostAlloc, (void **data, size_t size, unsigned flags), {
	REQUIRE(size > 0 && flags == 0);
	Object *o = create(PINNED);
	*data = o->pinned.data = malloc(size), o->pinned.size = size, o->pinned.next = pinned, pinned = o;
})
API(cuMemFreeHost, (void *data), {
	Object **link = &pinned;
	while (*link && (*link)->pinned.data != data) link = &(*link)->pinned.next;
	destroy(*link, PINNED), free(data), *link = (*link)->pinned.next;
})

static char *locate_pinned(u64 address, u64 size) {
	for (Object *o = pinned; o; o = o->pinned.next)
		if (address >= (u64)o->pinned.data && address + size <= (u64)o->pinned.data + o->pinned.size) return (char *)address;
	fail(INVALID_VALUE, "an asynchronous copy uses host memory that is not pinned");
}

// Streams and events.

static void perform(const Command *c) {
	if (c->kind == LAUNCH) {
		running = check(c->object, FUNCTION)->kernel->name;
		launch(c->object->kernel, c->blocks, c->shared, c->params);
		running = NULL;
	} else if (c->kind == RECORD) {
		struct timespec now;
		clock_gettime(CLOCK_MONOTONIC, &now);
		c->object->event.pending--, c->object->event.ms = now.tv_sec * 1e3 + now.tv_nsec / 1e6;
	} else {
		memcpy(c->kind == TO_HOST ? locate_pinned(c->to, c->size) : locate(c->to, c->size, GLOBAL, 0, "a copy"),
		       c->kind == TO_DEVICE ? locate_pinned(c->from, c->size) : locate(c->from, c->size, GLOBAL, 0, "a copy"), c->size);
	}
}

// drain does a stream's work. What follows a failure is dropped.
static void drain(Object *stream) {
	static Object taken;
	clear(&taken);
	taken = *stream, stream->commands = NULL, stream->count = 0;
	for (int i = 0; i < taken.count; i++) perform(&taken.commands[i]);
}

static void enqueue(Object *o, Sort sort, Command c) {
	if (check(o, sort)->count == MAX_QUEUED && sort == STREAM) drain(o);
	if (c.kind == LAUNCH) {
		size_t size = 8 * check(c.object, FUNCTION)->kernel->params;
		c.params = memcpy(malloc(size + 1), c.params, size);
	}
	APPEND(o->commands, o->count, c);
}

API(cuStreamCreate, (Object **stream, unsigned flags), { REQUIRE(flags <= 1), *stream = create(STREAM); })
API(cuStreamDestroy_v2, (Object *stream), { drain(check(stream, STREAM)), destroy(stream, STREAM); })
API(cuStreamSynchronize, (Object *stream), { standin_waits++, drain(check(stream, STREAM)); })
API(cuMemcpyHtoDAsync_v2, (u64 to, const void *from, size_t size, Object *stream), {
	enqueue(stream, STREAM, (Command){TO_DEVICE, NULL, to, (u64)from, size});
})
API(cuMemcpyDtoHAsync_v2, (void *to, u64 from, size_t size, Object *stream), {
	enqueue(stream, STREAM, (Command){TO_HOST, NULL, (u64)to, from, size});
})
API(cuMemcpyDtoDAsync_v2, (u64 to, u64 from, size_t size, Object *stream), {
	REQUIRE(to + size <= from || from + size <= to);
	enqueue(stream, STREAM, (Command){ON_DEVICE, NULL, to, from, size});
})
API(cuEventCreate, (Object **event, unsigned flags), { REQUIRE(flags == 0), *event = create(EVENT); })
API(cuEventDestroy_v2, (Object *event), { destroy(event, EVENT); })
API(cuEventRecord, (Object *event, Object *stream), { enqueue(stream, STREAM, (Command){RECORD, check(event, EVENT)}), event->event.pending++; })
API(cuEventElapsedTime, (float *ms, Object *start, Object *end), {
	if (check(start, EVENT)->event.pending || check(end, EVENT)->event.pending) fail(NOT_READY, "an event has not happened yet");
	REQUIRE(start->event.ms > 0 && end->event.ms > 0);
	*ms = end->event.ms - start->event.ms;
})

// Launches and graphs.

typedef struct { // CUDA_KERNEL_NODE_PARAMS_v2
	Object *function;
	unsigned grid[3], block[3], shared;
	void **params, **extra, *kernel, *context;
} Launch;

static void enqueue_launch(Object *o, Sort sort, const Launch *l) {
	const Kernel *k = check(l->function, FUNCTION)->kernel;
	if (l->grid[0] < 1 || l->grid[0] > INT32_MAX || l->block[0] > MAX_THREADS || l->block[0] != (unsigned)k->threads)
		fail(INVALID_VALUE, "a launch past the limits: %u blocks of %u threads, for %s of %d", l->grid[0], l->block[0], k->name, k->threads);
	REQUIRE(l->grid[1] == 1 && l->grid[2] == 1 && l->block[1] == 1 && l->block[2] == 1 && !l->extra && !l->kernel);
	REQUIRE(l->shared <= l->function->max_shared);
	u64 params[MAX_PARAMS];
	for (int i = 0; i < k->params; i++) params[i] = *(u64 *)l->params[i];
	enqueue(o, sort, (Command){LAUNCH, l->function, .blocks = l->grid[0], .shared = l->shared, .params = params});
}

API(cuLaunchKernel, (Object *f, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz, unsigned shared,
                     Object *stream, void **params, void **extra), {
	enqueue_launch(stream, STREAM, &(Launch){f, {gx, gy, gz}, {bx, by, bz}, shared, params, extra}), standin_launches++;
})
API(cuGraphCreate, (Object **graph, unsigned flags), { REQUIRE(flags == 0), *graph = create(GRAPH); })
API(cuGraphDestroy, (Object *graph), { destroy(graph, GRAPH); })
API(cuGraphExecDestroy, (Object *exec), { destroy(exec, GRAPH_EXEC); })

// A node's handle is its number from 1. Only chains are known here, so each node must wait for the one before it.
API(cuGraphAddKernelNode_v2, (u64 *node, Object *graph, const u64 *after, size_t count, const Launch *l), {
	REQUIRE(check(graph, GRAPH)->count ? count == 1 && *after == (u64)graph->count : count == 0);
	enqueue_launch(graph, GRAPH, l), *node = graph->count;
})
API(cuGraphInstantiateWithFlags, (Object **exec, Object *graph, unsigned long long flags), {
	REQUIRE(check(graph, GRAPH) && flags == 0);
	*exec = create(GRAPH_EXEC), (*exec)->graph = graph, standin_graphs++;
	for (int i = 0; i < graph->count; i++) enqueue(*exec, GRAPH_EXEC, graph->commands[i]);
})
// A node belongs to the graph, which must therefore outlive the calls that name it.
API(cuGraphExecKernelNodeSetParams_v2, (Object *exec, u64 node, const Launch *l), {
	REQUIRE(check(check(exec, GRAPH_EXEC)->graph, GRAPH) && node >= 1 && node <= (u64)exec->count);
	enqueue_launch(exec, GRAPH_EXEC, l);
	free(exec->commands[node - 1].params);
	exec->commands[node - 1] = exec->commands[--exec->count], standin_node_updates++;
})
API(cuGraphLaunch, (Object *exec, Object *stream), {
	for (int i = 0; i < check(exec, GRAPH_EXEC)->count; i++) enqueue(stream, STREAM, exec->commands[i]);
	standin_graph_launches++;
})
