// What each opcode means, as the PTX manual defines it. Only what LLVM selects for Tenon's kernels is here.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "standin.h"

#define OPERATION(name) static void name(u64 *restrict d, const u64 *const x[4], const Instruction *in)

// INTEGER defines an operation on integers of any width. A, B and C are its operands as numbers, and a to e their bits.
#define INTEGER(name, ...) \
	OPERATION(name) { \
		const Type t = in->type; \
		EACH_LANE { \
			u64 a = x[0][l], b = x[1][l], c = x[2][l], e = x[3][l], A = extend(a, t), B = extend(b, t); \
			(void)c, (void)e, (void)A, (void)B; \
			d[l] = (__VA_ARGS__); \
		} \
	}

static inline bool less(u64 a, u64 b, Type t) { return ((a & t.mask) ^ t.sign) < ((b & t.mask) ^ t.sign); }

static inline u64 low_bits(u64 n) { return n < 64 ? (1ull << n) - 1 : ~0ull; }

static inline u64 shift_right(u64 a, u64 n, Type t) {
	u64 fill = t.sign && (i64)a < 0 ? ~0ull : 0;
	return n < 64 ? ((a ^ fill) >> n) ^ fill : fill;
}

static u64 bit_field(u64 a, u64 position, u64 length, Type t) {
	u64 field = shift_right(a, position, t) & low_bits(length);
	return t.sign && length && shift_right(a, position + length - 1, t) & 1 ? field | ~low_bits(length) : field;
}

static u64 insert_bits(u64 field, u64 into, u64 position, u64 length) {
	return position < 64 ? into ^ ((into ^ field << position) & low_bits(length) << position) : into;
}

static u64 permute(u64 bytes, u64 selectors) {
	u64 result = 0;
	for (int i = 0; i < 4; i++, selectors >>= 4) {
		int8_t byte = bytes >> 8 * (selectors & 7);
		result |= (u64)(uint8_t)(selectors & 8 ? byte >> 7 : byte) << 8 * i;
	}
	return result;
}

static u64 reverse_bits(u64 a, int bits) { return bits ? (a & 1) << (bits - 1) | reverse_bits(a >> 1, bits - 1) : 0; }

static inline u64 pair(u64 low, u64 high) { return high << 32 | (u32)low; }

INTEGER(move, a)
INTEGER(select_, c & 1 ? a : b)
INTEGER(add, a + b)
INTEGER(sub, a - b)
INTEGER(neg, -a)
INTEGER(abs_, (i64)A < 0 ? -A : A)
INTEGER(mul, A * B)
INTEGER(mad, A * B + c)
INTEGER(mul_high, t.sign ? (u64)((__int128)(i64)A * (i64)B >> t.bits) : (u64)((unsigned __int128)A * B >> t.bits))
INTEGER(quotient, !B ? ~0ull : !t.sign ? A / B : B == ~0ull ? -A : (u64)((i64)A / (i64)B))
INTEGER(rem, !B ? ~0ull : !t.sign ? A % B : B == ~0ull ? 0 : (u64)((i64)A % (i64)B))
INTEGER(min, less(a, b, t) ? a : b)
INTEGER(max, less(a, b, t) ? b : a)
INTEGER(and_, a & b)
INTEGER(or_, a | b)
INTEGER(xor_, a ^ b)
INTEGER(not_, ~a)
INTEGER(shl, (u32)b < 64 ? a << (u32)b : 0)
INTEGER(shr, shift_right(A, (u32)b, t))
INTEGER(funnel_left, pair(a, b) << (c & 31) >> 32)
INTEGER(funnel_right, pair(a, b) >> (c & 31))
INTEGER(popc, __builtin_popcountll(A))
INTEGER(clz, A ? __builtin_clzll(A) - (64 - t.bits) : t.bits)
INTEGER(brev, reverse_bits(a, t.bits))
INTEGER(bfe, bit_field(A, b & 255, c & 255, t))
INTEGER(bfi, insert_bits(a, b, c & 255, e & 255))
INTEGER(prmt, permute(pair(a, b), c))

// A comparison's mode says in which of these cases it holds.
enum { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8 };

INTEGER(compare, (in->mode & (less(a, b, t) ? LESS : A == B ? EQUAL : GREATER)) != 0)

static inline float f32(u64 bits) { return (union { u32 u; float f; }){bits}.f; }
static inline double f64(u64 bits) { return (union { u64 u; double f; }){bits}.f; }

// A GPU keeps no payload of a NaN that it computes in single precision.
static inline u64 of_f32(float x) { return x != x ? 0x7fffffff : (union { float f; u32 u; }){x}.u; }
static inline u64 of_f64(double x) { return (union { double f; u64 u; }){x}.u; }
static inline u64 of_bool(bool x) { return x; }

#define FLOAT_LANES(T, in, out, ...) \
	EACH_LANE { \
		T a = in(x[0][l]), b = in(x[1][l]), c = in(x[2][l]); \
		(void)b, (void)c; \
		d[l] = out(__VA_ARGS__); \
	}

// FLOAT defines an operation on floats. Half precision comes to it as double.
#define FLOAT(name, ...) \
	OPERATION(name) { \
		if (in->type.bits == 32) FLOAT_LANES(float, f32, of_f32, __VA_ARGS__) \
		else FLOAT_LANES(double, f64, of_f64, __VA_ARGS__) \
	}

static inline double lesser(double a, double b) { return a != a || b < a || (a == b && signbit(b)) ? b : a; }

FLOAT(fadd_, a + b)
FLOAT(fsub_, a - b)
FLOAT(fmul_, a * b)
FLOAT(fdiv_, a / b)
FLOAT(fma_, _Generic(a, float: fmaf, double: fma)(a, b, c))
FLOAT(fsqrt_, sqrt(a))
FLOAT(frcp, 1 / a)
FLOAT(fexp2, exp2(a))
FLOAT(fneg, -a)
FLOAT(fabs_, fabs(a))
FLOAT(fmin_, lesser(a, b))
FLOAT(fmax_, -lesser(-a, -b))
FLOAT(fmin_nan, a != a || b != b ? NAN : lesser(a, b))
FLOAT(fmax_nan, a != a || b != b ? NAN : -lesser(-a, -b))
INTEGER(fcopysign, b ^ ((a ^ b) & 1ull << (t.bits - 1)))

OPERATION(fcompare) {
#define HOLDS (in->mode & (a < b ? LESS : a == b ? EQUAL : a > b ? GREATER : UNORDERED))
	if (in->type.bits == 32) FLOAT_LANES(float, f32, of_bool, HOLDS)
	else FLOAT_LANES(double, f64, of_bool, HOLDS)
}

double decode_float(u64 bits, Type t) {
	if (t.kind == 'g') return f32(bits << 16);
	if (t.kind == 't') return f32(bits & ~0x1fff);
	if (t.bits > 16) return t.bits == 32 ? f32(bits) : f64(bits);
	int exponent = bits >> 10 & 31, fraction = bits & 1023;
	double x = exponent == 31 ? (fraction ? NAN : INFINITY) : exponent ? (1024 + fraction) * 0x1p-25 * (1u << exponent) : fraction * 0x1p-24;
	return bits & 0x8000 ? -x : x;
}

u64 encode_float(double x, Type t) {
	if (t.bits > 16) return t.bits == 32 ? of_f32(x) : of_f64(x);
	if (x != x) return 0x7fff;
	int exponent = ilogb(fmin(fmax(fabs(x), 0x1p-14), 0x1p15));
	double bits = (exponent + 14) * 1024 + nearbyint(ldexp(fabs(x), 10 - exponent));
	return (signbit(x) ? 0x8000 : 0) | (u64)fmin(bits, 0x7c00);
}

enum { EXACT, TO_NEAREST, TO_ZERO, DOWN, UP }; // how a conversion rounds to a whole number

static u64 saturate(double x, Type t) {
	double limit = ldexp(1, t.bits - (t.sign != 0));
	if (x != x) return t.bits == 64 ? 1ull << 63 : 0;
	if (x >= limit) return t.mask ^ t.sign;
	return t.sign ? (u64)(i64)fmax(x, -limit) : (u64)fmax(x, 0);
}

OPERATION(convert) {
	const Type to = in->type, from = in->from;
	bool to_float = to.kind == 'f';
	if (from.kind != 'f' && !to_float) {
		EACH_LANE d[l] = extend(extend(x[0][l], from), to);
	} else if (from.kind != 'f') {
		EACH_LANE {
			u64 n = extend(x[0][l], from);
			if (to.bits == 32) d[l] = of_f32(from.sign ? (float)(i64)n : (float)n);
			else d[l] = encode_float(from.sign ? (double)(i64)n : (double)n, to);
		}
	} else {
		static double (*const rounders[])(double) = {[TO_NEAREST] = nearbyint, trunc, floor, ceil};
		EACH_LANE {
			double a = decode_float(x[0][l], from);
			if (in->mode) a = rounders[in->mode](a);
			d[l] = to_float ? encode_float(a, to) : saturate(a, to);
		}
	}
}

// convert_pair rounds two floats to halves, of which the first becomes the high one.
OPERATION(convert_pair) {
	const Type half = {'f', 16};
	EACH_LANE d[l] = encode_float(f32(x[0][l]), half) << 16 | encode_float(f32(x[1][l]), half);
}

static u64 encode_bf16(float x) { return x != x ? 0x7fff : (of_f32(x) + 0x7fff + (of_f32(x) >> 16 & 1)) >> 16; }

OPERATION(convert_bf16_pair) { EACH_LANE d[l] = encode_bf16(f32(x[0][l])) << 16 | encode_bf16(f32(x[1][l])); }

// An opcode is listed without its types. A sum or a product of floats must name its rounding, since the assembler is
// otherwise free to fuse it.
static const struct {
	const char *name;
	Kind kind;
	Operation *integer, *floating;
	int mode;
} opcodes[] = {
#define ON(name, ...) {name, COMPUTE, __VA_ARGS__}
	ON("mov", move, move), ON("selp", select_, select_), ON("cvta", move), ON("cvta.to", move),
	ON("add", add), ON("sub", sub), ON("mul.lo", mul), ON("mul.wide", mul), ON("mul.hi", mul_high), ON("mad.lo", mad), ON("mad.wide", mad),
	ON("div", quotient), ON("rem", rem), ON("neg", neg, fneg), ON("abs", abs_, fabs_), ON("min", min, fmin_), ON("max", max, fmax_),
	ON("and", and_), ON("or", or_), ON("xor", xor_), ON("not", not_), ON("shl", shl), ON("shr", shr),
	ON("shf.l.wrap", funnel_left), ON("shf.r.wrap", funnel_right), ON("popc", popc), ON("clz", clz), ON("brev", brev),
	ON("bfe", bfe), ON("bfi", bfi), ON("prmt", prmt),
	ON("add.rn", NULL, fadd_), ON("sub.rn", NULL, fsub_), ON("mul.rn", NULL, fmul_), ON("div.rn", NULL, fdiv_), ON("fma.rn", NULL, fma_),
	ON("sqrt.rn", NULL, fsqrt_), ON("rcp.rn", NULL, frcp), ON("min.NaN", NULL, fmin_nan), ON("max.NaN", NULL, fmax_nan),
	ON("copysign", NULL, fcopysign), ON("rcp.approx.ftz", NULL, frcp), ON("ex2.approx.ftz", NULL, fexp2),
#define COMPARISON(name, cases) ON("setp." name, compare, fcompare, cases), ON("setp." name "u", NULL, fcompare, cases | UNORDERED)
	COMPARISON("eq", EQUAL), COMPARISON("ne", LESS | GREATER), COMPARISON("lt", LESS), COMPARISON("le", LESS | EQUAL),
	COMPARISON("gt", GREATER), COMPARISON("ge", GREATER | EQUAL),
	ON("setp.lo", compare, NULL, LESS), ON("setp.ls", compare, NULL, LESS | EQUAL),
	ON("setp.hi", compare, NULL, GREATER), ON("setp.hs", compare, NULL, GREATER | EQUAL),
	ON("setp.num", NULL, fcompare, LESS | EQUAL | GREATER), ON("setp.nan", NULL, fcompare, UNORDERED),
	ON("cvt", convert, convert), ON("cvt.rn", NULL, convert), ON("cvt.rn.f16x2", NULL, convert_pair),
	ON("cvt.rn.bf16x2", NULL, convert_bf16_pair),
	ON("cvt.rni", convert, convert, TO_NEAREST), ON("cvt.rzi", convert, convert, TO_ZERO),
	ON("cvt.rmi", convert, convert, DOWN), ON("cvt.rpi", convert, convert, UP),
#define ACCESS(name, kind) {name, kind, .mode = 1}, {name ".v2", kind, .mode = 2}, {name ".v4", kind, .mode = 4}
	ACCESS("ld", LOAD), ACCESS("ld.nc", LOAD), ACCESS("st", STORE),
	{"atom.cas", COMPARE_SWAP}, {"atom.relaxed.cas", COMPARE_SWAP}, {"atom.relaxed.gpu.cas", COMPARE_SWAP},
	{"bra", BRANCH}, {"bra.uni", BRANCH}, {"ret", RETURN}, {"exit", RETURN}, {"bar.sync", BARRIER}, {"shfl.sync.bfly", SHUFFLE},
	{"ldmatrix.sync.aligned.m8n8.x4", LOAD_MATRICES}, {"ldmatrix.sync.aligned.m8n8.x4.trans", LOAD_MATRICES, .mode = 1},
	{"mma.sync.aligned.m16n8k8.row.col", MATRIX_MUL_ADD, .mode = 8}, {"mma.sync.aligned.m16n8k16.row.col", MATRIX_MUL_ADD, .mode = 16},
	{"mma.sync.aligned.m16n8k32.row.col", MATRIX_MUL_ADD, .mode = 32},
	{"cp.async.cg", COPY_ASYNC}, {"cp.async.commit_group", COMMIT_COPIES}, {"cp.async.wait_group", WAIT_COPIES},
};

static bool parse_type(const char *word, Type *t) {
	char *end;
	*t = (Type){word[0], strtol(word + 1, &end, 10)};
	if (!strcmp(word, "pred")) *t = (Type){'p', 1};
	else if (!strcmp(word, "tf32")) *t = (Type){'t', 32};
	else if (!strcmp(word, "bf16")) *t = (Type){'g', 16};
	else if (*end || !t->bits || !strchr("busf", t->kind)) return false;
	t->mask = low_bits(t->bits), t->sign = (u64)(t->kind == 's') << (t->bits - 1);
	return true;
}

static bool parse_space(const char *word, Space *space) {
	static const char *const names[] = {[GLOBAL] = "global", "shared", "local", "param"};
	for (Space s = GLOBAL; s <= PARAM; s++)
		if (!strcmp(word, names[s])) return *space = s, true;
	return false;
}

bool decode(Instruction *in, const char *opcode, bool braces_first) {
	char words[256], name[sizeof words + 1] = "", *rest;
	snprintf(words, sizeof words, "%s", opcode);
	for (char *word = strtok_r(words, ".", &rest); word; word = strtok_r(NULL, ".", &rest)) {
		Type t;
		if (!parse_type(word, &t)) {
			if (!parse_space(word, &in->space)) strcat(strcat(name, "."), word);
		} else if (!in->type.kind) in->type = t;
		else if (!in->from.kind) in->from = t;
		else if (!in->third.kind) in->third = t;
	}
	for (size_t i = 0; i < sizeof opcodes / sizeof *opcodes; i++) {
		if (strcmp(name + 1, opcodes[i].name)) continue;
		in->kind = opcodes[i].kind, in->mode = opcodes[i].mode;
		in->noncoherent = strstr(name, ".nc");
		if (in->kind != COMPUTE) return true;
		in->operation = in->type.kind == 'f' ? opcodes[i].floating : opcodes[i].integer;
		if (in->operation == move && in->count > 2) in->kind = braces_first ? UNPACK : PACK;
		else if (in->type.kind == 'f' && in->type.bits == 16 && in->operation != convert) in->kind = COMPUTE_HALF;
		if (in->operation == fcompare) in->from = (Type){'p', 1};
		return in->operation != NULL;
	}
	return false;
}
