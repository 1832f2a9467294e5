// Runs a kernel a warp at a time. Each warp goes as far as the next barrier before another starts.
#include <stdlib.h>
#include <string.h>

#include "standin.h"

enum { ALL = 0xffffffff, DONE = -1 };

// A Copy is one lane's cp.async. Its bytes arrive only when the lane waits for its group.
typedef struct {
	char *to, bytes[COPY_BYTES];
	u64 address; // of to
	u32 thread;
	int group;
} Copy;

// Copies are those of one warp that have not arrived, the oldest first.
typedef struct {
	Copy *list;
	int count, committed; // groups
} Copies;

static Copies copies[MAX_THREADS / WARP];

typedef struct {
	const Kernel *kernel;
	Register *registers;
	int first_thread, pc;
	u32 first_in_grid; // the number by which races are found
} Warp;

#define EACH_OF(lanes) for (u32 left = (lanes), l; left && (l = __builtin_ctz(left), true); left &= left - 1)

static inline u64 *operand(const Warp *w, const Instruction *in, int i) {
	int r = in->operands[i];
	return r < 0 ? w->kernel->constants[-1 - r] : w->registers[r];
}

static inline void assign(u64 *restrict d, const u64 *restrict x, u32 lanes) {
	if (lanes == ALL) EACH_LANE d[l] = x[l];
	else EACH_OF(lanes) d[l] = x[l];
}

static void compute_half(u64 *d, const u64 *const x[4], const Instruction *in) {
	const Type f64 = {'f', 64};
	Register wide[4];
	for (int i = 0; i < 4; i++) EACH_LANE wide[i][l] = encode_float(decode_float(x[i][l], in->type), f64);
	in->operation(d, (const u64 *[]){wide[0], wide[1], wide[2], wide[3]}, in);
	if (in->from.kind != 'p') EACH_LANE d[l] = encode_float(decode_float(d[l], f64), in->type);
}

// refuse_conflicts takes the lanes in phases of 128 bytes. A phase makes a pass for each word that it wants of one bank.
static void refuse_conflicts(const u64 *addresses, u32 lanes, int size, const char *doing) {
	int phase = size > 4 ? 128 / size : WARP;
	for (int first = 0; first < WARP; first += phase) {
		int words[32] = {0};
		u32 earlier = 0;
		EACH_OF(lanes & (u32)(((1ull << phase) - 1) << first)) {
			u64 word = addresses[l] / 4;
			bool again = false;
			EACH_OF(earlier) again |= addresses[l] / 4 == word;
			if (!again && words[word % 32]++) fail(ILLEGAL_ADDRESS, "a conflict of banks, in %s", doing);
			earlier |= 1u << l;
		}
	}
}

static inline bool *awaited(u64 address) { return &region_of(address)->awaited[(u32)address / COPY_BYTES]; }

// find_in sets each lane's pointer to the bytes that the i'th operand addresses.
static inline void find_in(Space space, char *at[WARP], const Warp *w, const Instruction *in, int i, u32 lanes, int size) {
	const u64 *base = operand(w, in, i);
	u64 all = 0;
	EACH_OF(lanes) {
		all |= (base[l] + in->offset) | region_of(base[l] + in->offset)->alignment;
		at[l] = locate(base[l] + in->offset, size - in->unused * in->type.bits / 8, space, w->first_thread + l, in->text);
		if (space == SHARED && *awaited(base[l] + in->offset)) fail(ILLEGAL_ADDRESS, "an asynchronous copy was not waited for, in %s", in->text);
	}
	if (all & (size - 1)) fail(MISALIGNED_ADDRESS, "a misaligned address, in %s", in->text);
	if (standin_forbids_bank_conflicts && space == SHARED) refuse_conflicts(base, lanes, size, in->text);
}

static inline void find(char *at[WARP], const Warp *w, const Instruction *in, int i, u32 lanes, int size) {
	find_in(in->space, at, w, in, i, lanes, size);
}

// copy_async takes a destination, a source, a size, and how much of that to read. The rest is filled with zeros.
static void copy_async(const Warp *w, const Instruction *in, u32 lanes) {
	char *to[WARP], *from[WARP];
	u32 reading = 0;
	EACH_OF(lanes) {
		u32 size = operand(w, in, 2)[l], read = operand(w, in, 3)[l];
		if (in->count != 4 || size != COPY_BYTES || (read && read != size)) fail(ILLEGAL_INSTRUCTION, "a copy of part of 16 bytes, in %s", in->text);
		if (operand(w, in, 1)[l] % COPY_BYTES) fail(MISALIGNED_ADDRESS, "a misaligned address, in %s", in->text); // even if nothing is read
		reading |= (u32)(read != 0) << l;
	}
	find_in(SHARED, to, w, in, 0, lanes, COPY_BYTES), find_in(GLOBAL, from, w, in, 1, reading, COPY_BYTES);
	Copies *c = &copies[w->first_thread / WARP];
	EACH_OF(lanes) {
		Copy copy = {to[l], {0}, operand(w, in, 0)[l], w->first_in_grid + l, c->committed};
		if (reading >> l & 1) note_read(operand(w, in, 1)[l], COPY_BYTES, SEVERAL_THREADS, in->text), memcpy(copy.bytes, from[l], COPY_BYTES);
		note_write(copy.address, COPY_BYTES, copy.thread, true, in->text), *awaited(copy.address) = true;
		APPEND(c->list, c->count, copy);
	}
}

// wait_copies finishes all committed groups but the latest so many.
static void wait_copies(Copies *c, int latest, const char *doing) {
	int done = 0;
	for (Copy *copy = c->list; done < c->count && copy->group < c->committed - latest; copy++, done++) {
		memcpy(copy->to, copy->bytes, COPY_BYTES);
		note_write(copy->address, COPY_BYTES, copy->thread, true, doing), *awaited(copy->address) = false;
	}
	if (done) memmove(c->list, c->list + done, (c->count -= done) * sizeof(Copy));
}

static void load(const Warp *w, const Instruction *in, u32 lanes) {
	char *at[WARP];
	const Type t = in->type;
	find(at, w, in, in->mode, lanes, in->mode * t.bits / 8);
	if (in->space == GLOBAL) standin_loaded_bytes += __builtin_popcount(lanes) * in->mode * t.bits / 8;
	EACH_OF(in->space == PARAM ? 0 : lanes) {
		// The read-only cache need not show even the thread's own writes.
		u64 address = operand(w, in, in->mode)[l] + in->offset;
		if (region_of(address)->users) note_read(address, (in->mode - in->unused) * t.bits / 8, in->noncoherent ? SEVERAL_THREADS : w->first_in_grid + l, in->text);
	}
	for (int i = 0; i < in->mode - in->unused; i++) {
		u64 *d = operand(w, in, i);
#define LOAD(T) case 8 * sizeof(T): EACH_OF(lanes) d[l] = extend(((T *)at[l])[i], t); break;
		switch (t.bits) { LOAD(uint8_t) LOAD(uint16_t) LOAD(u32) LOAD(u64) }
	}
}

static void store(const Warp *w, const Instruction *in, u32 lanes) {
	char *at[WARP];
	find(at, w, in, 0, lanes, in->mode * in->type.bits / 8);
	EACH_OF(lanes) {
		bool changes = false;
		for (int i = 0; i < in->mode; i++) {
			u64 x = operand(w, in, 1 + i)[l];
#define STORE(T) case 8 * sizeof(T): changes |= ((T *)at[l])[i] != (T)x, ((T *)at[l])[i] = x; break;
			switch (in->type.bits) { STORE(uint8_t) STORE(uint16_t) STORE(u32) STORE(u64) }
		}
		u64 address = operand(w, in, 0)[l] + in->offset;
		if (region_of(address)->users) note_write(address, in->mode * in->type.bits / 8, w->first_in_grid + l, changes, in->text);
	}
}

// execute carries out an instruction that does not change the flow of control.
static inline void execute(const Warp *w, const Instruction *in, u32 lanes) {
	Register d[4];
	char *at[WARP];
	const u64 *x[10] = {operand(w, in, 1), operand(w, in, 2), operand(w, in, 3), operand(w, in, 4)};
	int results = 1;
	switch (in->kind) {
	case COMPUTE:
		in->operation(d[0], x, in);
		break;
	case COMPUTE_HALF:
		compute_half(d[0], x, in);
		break;
	case PACK:
		memset(d[0], 0, sizeof d[0]);
		for (int i = 0, bits = in->type.bits / (in->count - 1); i < in->count - 1; i++) EACH_LANE d[0][l] |= (x[i][l] & ((1ull << bits) - 1)) << i * bits;
		break;
	case UNPACK:
		results = in->count - 1;
		for (int i = 0; i < results; i++) EACH_LANE d[i][l] = x[results - 1][l] >> i * in->type.bits / results;
		break;
	case LOAD:
		return load(w, in, lanes);
	case STORE:
		return store(w, in, lanes);
	case COPY_ASYNC:
		return copy_async(w, in, lanes);
	case COMMIT_COPIES:
		return (void)copies[w->first_thread / WARP].committed++;
	case WAIT_COPIES:
		return wait_copies(&copies[w->first_thread / WARP], operand(w, in, 0)[0], in->text);
	case COMPARE_SWAP:
		find(at, w, in, 1, lanes, 4);
		EACH_OF(lanes) if ((d[0][l] = *(u32 *)at[l]) == (u32)x[1][l]) *(u32 *)at[l] = x[2][l];
		break;
	case SHUFFLE:
		if ((u32)x[2][0] != WARP - 1 || (u32)x[3][0] != ALL) fail(ILLEGAL_INSTRUCTION, "a shuffle of part of a warp, in %s", in->text);
		EACH_LANE d[0][l] = x[0][(l ^ x[1][l]) % WARP];
		break;
	case LOAD_MATRICES:
		find(at, w, in, 4, ALL, 16);
		EACH_LANE note_read(operand(w, in, 4)[l] + in->offset, 16, SEVERAL_THREADS, in->text); // A row goes to four lanes.
		load_matrices(d, at, in->mode), results = 4;
		break;
	default:
		for (int i = 4; i < in->count; i++) x[i - 4] = operand(w, in, i);
		matrix_mul_add(d, x, in), results = 4;
	}
	for (int i = 0; i < results; i++) assign(operand(w, in, i), d[i], lanes);
}

static inline u32 guarded(const Warp *w, const Instruction *in, u32 lanes) {
	if (!in->guard) return lanes;
	u64 holds = 0;
	EACH_LANE holds |= (w->registers[in->guard][l] & 1) << l;
	return lanes & (in->negated ? ~holds : holds);
}

// A Path is the lanes of a warp that are at one instruction.
typedef struct {
	int pc;
	u32 lanes;
} Path;

// join adds lanes to the paths, which are in order with the earliest last, and returns how many there are then.
static int join(Path *paths, int count, int pc, u32 lanes) {
	int i = count;
	if (!lanes) return count;
	while (i > 0 && paths[i - 1].pc < pc) i--;
	if (i > 0 && paths[i - 1].pc == pc) return paths[i - 1].lanes |= lanes, count;
	memmove(&paths[i + 1], &paths[i], (count - i) * sizeof *paths);
	paths[i] = (Path){pc, lanes};
	return count + 1;
}

// advance runs a warp until it is past a barrier, or done. Where its lanes have parted, those that are behind go first.
static void advance(Warp *w, u32 lanes) {
	Path paths[WARP] = {{w->pc, lanes}}, waiting = {0};
	const u32 whole = lanes;
	for (int count = 1; count > 0;) {
		int pc = paths[--count].pc, ahead = count ? paths[count - 1].pc : w->kernel->length;
		for (lanes = paths[count].lanes; lanes && pc < ahead; pc++) {
			const Instruction *in = &w->kernel->code[pc];
			u32 active = guarded(w, in, lanes);
			if (in->kind == BRANCH && active == lanes) {
				pc = in->offset - 1;
			} else if (in->kind == BRANCH && active) {
				count = join(paths, count, in->offset, active);
				lanes &= ~active, ahead = paths[count - 1].pc;
			} else if (in->kind == RETURN) {
				lanes &= ~active;
			} else if (in->kind >= BARRIER) {
				if (in->guard || (waiting.lanes && waiting.pc != pc)) fail(ILLEGAL_INSTRUCTION, "a warp is divided at %s", in->text);
				waiting = (Path){pc, waiting.lanes | lanes}, lanes = 0;
				if (waiting.lanes != (in->kind == BARRIER ? whole : ALL)) break;
				if (in->kind == BARRIER) return (void)(w->pc = pc + 1);
				execute(w, in, lanes = ALL), waiting.lanes = 0;
			} else if (active) {
				execute(w, in, active);
			}
		}
		count = join(paths, count, pc, lanes);
	}
	if (waiting.lanes) fail(ILLEGAL_INSTRUCTION, "only part of a warp reaches %s", w->kernel->code[waiting.pc].text);
	w->pc = DONE;
}

static void run_block(const Kernel *k, Register *registers, u32 block, u32 blocks) {
	Warp warps[MAX_THREADS / WARP];
	int count = (k->threads + WARP - 1) / WARP;
	for (int i = 0; i < k->shared_count; i++) {
		Region *r = region_of(k->shared[i]);
		memset(r->data, POISON, r->size), memset(r->awaited, false, r->size / COPY_BYTES);
	}
	for (int i = 0; i < count; i++) {
		copies[i].count = 0;
		Register *r = registers + (size_t)i * k->registers;
		warps[i] = (Warp){k, r, i * WARP, 0, FIRST_THREAD + block * k->threads + i * WARP};
		EACH_LANE r[TID][l] = i * WARP + l, r[NTID][l] = k->threads, r[CTAID][l] = block, r[NCTAID][l] = blocks;
	}
	do {
		forget_shared_users(k);
		for (Warp *w = warps; w < warps + count; w++) {
			int threads = k->threads - w->first_thread;
			advance(w, threads < WARP ? (1u << threads) - 1 : ALL);
			if (w->pc != warps->pc) fail(ILLEGAL_INSTRUCTION, "the warps of a block do not meet at one barrier");
		}
	} while (warps->pc != DONE);
}

void launch(const Kernel *k, u32 blocks, u32 dynamic_bytes, const u64 *params) {
	static Register *registers;
	static size_t capacity;
	size_t size = (size_t)k->registers * ((k->threads + WARP - 1) / WARP) * sizeof(Register);
	if (size > capacity) free(registers), registers = memset(aligned_alloc(64, size), POISON, capacity = size);
	memcpy(region_of(k->param_region)->data, params, 8 * k->params);
	if (k->dynamic) region_of(k->dynamic)->size = dynamic_bytes;
	// Blocks run in no promised order, so they are taken backwards.
	for (u32 block = blocks; block-- > 0;)
		if (!standin_samples_blocks || block == 0 || block == blocks - 1) run_block(k, registers, block, blocks);
	forget_global_users();
}
