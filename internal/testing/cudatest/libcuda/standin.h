// A stand-in for NVIDIA's driver library, for tests: it interprets a module's PTX, and refuses what a GPU might get wrong.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// What tests may set. With the first, an access to shared memory fails if it takes more passes than the fewest. With the second,
// a launch runs only its first and last blocks, so that large kernels can be checked. Their results are then wrong, and memory
// starts as zeros, so that an index which was never computed is within bounds.
extern long standin_forbids_bank_conflicts, standin_samples_blocks;

extern long standin_loaded_bytes; // by ld.global, for tests to read

#pragma GCC visibility push(hidden)

typedef uint32_t u32;
typedef uint64_t u64;
typedef int64_t i64;

// The values of CUresult that the stand-in gives.
enum {
	INVALID_VALUE = 1, OUT_OF_MEMORY = 2, NOT_INITIALIZED = 3, NO_DEVICE = 100, INVALID_DEVICE = 101, INVALID_CONTEXT = 201,
	INVALID_PTX = 218, INVALID_HANDLE = 400, NOT_FOUND = 500, NOT_READY = 600, ILLEGAL_ADDRESS = 700,
	ILLEGAL_INSTRUCTION = 715, MISALIGNED_ADDRESS = 716,
};

// fail ends the call into the library with a result, whose text cuGetErrorString then gives.
_Noreturn void fail(int result, const char *format, ...) __attribute__((format(printf, 2, 3)));

// APPEND adds an element to an array that malloc owns.
#define APPEND(array, count, ...) \
	((count) & ((count) - 1) ? 0 : ((array) = realloc(array, ((count) ? 2 * (count) : 1) * sizeof *(array))), (array)[(count)++] = (__VA_ARGS__))

// Memory. An address is a region's number and an offset. No number is used twice, so a stale address is always seen.

typedef enum { GENERIC, GLOBAL, SHARED, LOCAL, PARAM } Space;

enum { COPY_BYTES = 16, STATIC_SHARED = 48 << 10, MAX_SHARED = 227 << 10 };
enum { OFFSET_BITS = 40, MAX_REGIONS = 1 << 22, MAX_THREADS = 1024, POISON = 0xfe };

typedef struct {
	char *data; // NULL once it is freed; in the LOCAL space, a copy for each thread
	u64 size;
	Space space;
	int alignment; // all that is promised of its first byte's address
	u32 *users;    // in the GLOBAL and SHARED spaces: for each byte, as races.c says
	u64 first_touched, end_touched; // in the GLOBAL space: the bytes that may have users
	bool *awaited; // in the SHARED space: for each 16 bytes, whether an asynchronous copy is on its way there
} Region;

extern Region regions[MAX_REGIONS];

u64 new_region(Space space, u64 size, int alignment);
void free_region(u64 address);
_Noreturn void bad_access(u64 address, u64 size, Space space, const char *doing);

static inline Region *region_of(u64 address) { return &regions[(address >> OFFSET_BITS) % MAX_REGIONS]; }
static inline u64 offset_of(u64 address) { return address & ((1ull << OFFSET_BITS) - 1); }

// locate returns the bytes at an address, as a thread sees them.
static inline char *locate(u64 address, u64 size, Space space, int thread, const char *doing) {
	const Region *r = region_of(address);
	u64 offset = offset_of(address);
	if (offset + size > r->size || (space != r->space && space != GENERIC)) bad_access(address, size, space, doing);
	return r->data + offset + (r->space == LOCAL ? thread * r->size : 0);
}

// Code. A register holds a value for each lane of a warp. Its bits beyond the type that wrote it are anything.

enum { WARP = 32 };
typedef u64 Register[WARP];
#define EACH_LANE for (int l = 0; l < WARP; l++)

enum { TID, NTID, CTAID, NCTAID, SPECIAL_REGISTERS };

typedef struct {
	char kind; // b, u, s, f, p for a predicate, t for tf32 or g for bf16
	int bits;
	u64 mask, sign;
} Type;

// extend returns the number that a register's bits stand for, in 64 bits.
static inline u64 extend(u64 x, Type t) { return ((x & t.mask) ^ t.sign) - t.sign; }

typedef struct Instruction Instruction;

// An Operation computes each lane of d from the same lane of its operands.
typedef void Operation(u64 *restrict d, const u64 *const x[4], const Instruction *in);

typedef enum {
	COMPUTE, COMPUTE_HALF, PACK, UNPACK, LOAD, STORE, COMPARE_SWAP, COPY_ASYNC, BRANCH, RETURN,
	BARRIER, SHUFFLE, LOAD_MATRICES, MATRIX_MUL_ADD, COMMIT_COPIES, WAIT_COPIES, // these need the whole warp
} Kind;

struct Instruction {
	Kind kind;
	Operation *operation;
	Type type, from, third; // the types of the opcode, in order
	int guard; // a register, or 0
	bool negated;
	int mode; // what the opcode's modifiers choose: a vector's length, a way of rounding, a depth
	int unused; // of a vector that is loaded: how many of its last elements nothing reads
	Space space;
	bool noncoherent;        // a load goes through the read-only cache
	i64 offset;              // of an address, or the place that a branch goes to
	int count, operands[14]; // registers from 0 up, and constants from -1 down
	char *text;
};

enum { MAX_PARAMS = 4096 / 8 };

typedef struct {
	char *name;
	int threads; // that it requires
	int params;  // of eight bytes each
	u64 param_region;
	Instruction *code;
	Register *constants;
	u64 *shared; // the addresses of the shared arrays that it names
	u64 dynamic; // the address of the one among them whose size a launch gives, or 0
	int static_shared; // the bytes of the others
	int length, registers, constant_count, shared_count;
} Kernel;

typedef struct {
	int target; // such as 75
	Kernel *kernels;
	u64 *regions;
	int kernel_count, region_count;
} Program;

void parse(Program *program, const char *ptx);
void free_program(Program *program);
bool decode(Instruction *in, const char *opcode, bool braces_first);
void launch(const Kernel *kernel, u32 blocks, u32 dynamic_bytes, const u64 *params);

// Races. Threads are numbered through the whole grid, from FIRST_THREAD on. A write that changes nothing may race with other writes.

enum { SEVERAL_THREADS = 1, FIRST_THREAD };

void note_read(u64 address, int size, u32 thread, const char *doing);
void note_write(u64 address, int size, u32 thread, bool changes, const char *doing);
void forget_shared_users(const Kernel *kernel);
void forget_global_users(void);

double decode_float(u64 bits, Type t);
u64 encode_float(double x, Type t);
void load_matrices(Register d[4], char *const rows[WARP], bool transposed);
void matrix_mul_add(Register d[4], const u64 *const x[10], const Instruction *in);

#pragma GCC visibility pop
