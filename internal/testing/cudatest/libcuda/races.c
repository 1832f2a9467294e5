// Finds data races, as compute-sanitizer's racecheck does for shared memory. Two threads race if they touch one byte and either
// writes it: in shared memory between two barriers, and in global memory during one launch. The order in which the stand-in
// happens to run them makes no difference. Atomic instructions are exempt.
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "standin.h"

// A byte's entry in Region.users is 0, or twice the number of the thread that has touched it, plus WRITTEN.
enum { WRITTEN = 1 };

static Region **touched; // the global regions that the present launch has touched
static int touched_count;

static inline u32 *users_of(u64 address, int size) {
	Region *r = region_of(address);
	u64 offset = offset_of(address);
	if (r->space == GLOBAL) {
		if (!r->end_touched) r->first_touched = offset, APPEND(touched, touched_count, r);
		r->first_touched = MIN(r->first_touched, offset), r->end_touched = MAX(r->end_touched, offset + size);
	}
	return r->users + offset;
}

void forget_global_users(void) {
	while (touched_count) {
		Region *r = touched[--touched_count];
		u64 length = r->end_touched - r->first_touched;
		// A large region's are mapped afresh, so that they take memory only where they are touched.
		if (length < 4 << 20) memset(r->users + r->first_touched, 0, length * sizeof(u32));
		else free(r->users), r->users = calloc(r->size, sizeof(u32));
		r->end_touched = 0;
	}
}

void forget_shared_users(const Kernel *k) {
	for (int i = 0; i < k->shared_count; i++) memset(region_of(k->shared[i])->users, 0, region_of(k->shared[i])->size * sizeof(u32));
}

// Inlining for each usual size turns the loops into a few vector instructions.
#define FOR_SIZE(size, f, ...) \
	(size == 16 ? f(16, __VA_ARGS__) : size == 8 ? f(8, __VA_ARGS__) : size == 4 ? f(4, __VA_ARGS__) : f(size, __VA_ARGS__))

static inline u32 mark_read(int size, u32 *users, u32 self) {
	u32 raced = 0;
	for (int i = 0; i < size; i++) {
		u32 user = users[i], other = user != 0 && (user & ~WRITTEN) != self;
		raced |= other & user, users[i] = other ? 2 * SEVERAL_THREADS : user | self;
	}
	return raced;
}

static inline u32 mark_write(int size, u32 *users, u32 self, bool changes) {
	u32 raced = 0;
	for (int i = 0; i < size; i++) {
		u32 user = users[i], other = user != 0 && (user & ~WRITTEN) != self;
		raced |= other & (changes | ~user), users[i] = (other ? 2 * SEVERAL_THREADS : self) | WRITTEN;
	}
	return raced;
}

void note_read(u64 address, int size, u32 thread, const char *doing) {
	if (FOR_SIZE(size, mark_read, users_of(address, size), 2 * thread)) fail(ILLEGAL_ADDRESS, "a data race: a read of what another thread writes, in %s", doing);
}

void note_write(u64 address, int size, u32 thread, bool changes, const char *doing) {
	if (FOR_SIZE(size, mark_write, users_of(address, size), 2 * thread, changes)) fail(ILLEGAL_ADDRESS, "a data race: a write of what another thread uses, in %s", doing);
}
