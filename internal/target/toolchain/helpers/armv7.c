// What LLVM calls by itself on 32-bit ARM, which has no instructions to divide integers or to convert those of 64 bits.
// The names and registers are those of the Run-time ABI for the Arm Architecture. No divisor is zero, and a float
// outside the integer type may give any value.

typedef int i32;
typedef unsigned u32;
typedef long long i64;
typedef unsigned long long u64;

// A quotient and a remainder. As vectors they come back in r0 and r1, or in r0 to r3, where a struct would not.
typedef u32 pair32 __attribute__((vector_size(8)));
typedef u64 pair64 __attribute__((vector_size(16)));

// Helpers take floats in the integer registers, whatever their callers do.
#define HELPER __attribute__((pcs("aapcs"), visibility("hidden")))

#define TWO_TO_32 4294967296.0

// A double has enough bits that its quotient never rounds up to the next integer.
HELPER u32 __aeabi_uidiv(u32 x, u32 y) { return (double)x / y; }
HELPER i32 __aeabi_idiv(i32 x, i32 y) { return (double)x / y; }

HELPER pair32 __aeabi_uidivmod(u32 x, u32 y) {
  u32 q = __aeabi_uidiv(x, y);
  return (pair32){q, x - q * y};
}

HELPER pair32 __aeabi_idivmod(i32 x, i32 y) {
  u32 q = __aeabi_idiv(x, y);
  return (pair32){q, x - q * y};
}

HELPER pair64 __aeabi_uldivmod(u64 x, u64 y) {
  if ((x | y) >> 32 == 0) { // as positions and sizes are
    pair32 r = __aeabi_uidivmod(x, y);
    return (pair64){r[0], r[1]};
  }
  u64 q = 0;
  for (int shift = __builtin_clzll(y) - __builtin_clzll(x | 1); shift >= 0; shift--) {
    q <<= 1;
    if (x >= y << shift) {
      x -= y << shift;
      q |= 1;
    }
  }
  return (pair64){q, x};
}

static u64 negate_if(int condition, u64 x) { return condition ? -x : x; }

HELPER pair64 __aeabi_ldivmod(i64 x, i64 y) {
  pair64 r = __aeabi_uldivmod(negate_if(x < 0, x), negate_if(y < 0, y));
  return (pair64){negate_if((x < 0) != (y < 0), r[0]), negate_if(x < 0, r[1])};
}

// Both terms are exact, so the sum rounds once.
HELPER double __aeabi_ul2d(u64 x) { return (u32)(x >> 32) * TWO_TO_32 + (u32)x; }
HELPER double __aeabi_l2d(i64 x) { return (i32)(x >> 32) * TWO_TO_32 + (u32)x; }

// The bits that a double has no room for are gathered into one, which is enough to break a tie.
HELPER float __aeabi_ul2f(u64 x) {
  const u64 low = (1 << 11) - 1;
  return __aeabi_ul2d(x >> 53 ? (x | ((x & low) + low)) & ~low : x);
}

HELPER float __aeabi_l2f(i64 x) { return x < 0 ? -__aeabi_ul2f(-(u64)x) : __aeabi_ul2f(x); }

HELPER u64 __aeabi_d2ulz(double x) {
  u32 high = x / TWO_TO_32;
  return (u64)high << 32 | (u32)(x - high * TWO_TO_32);
}

HELPER i64 __aeabi_d2lz(double x) { return negate_if(x < 0, __aeabi_d2ulz(__builtin_fabs(x))); }
HELPER u64 __aeabi_f2ulz(float x) { return __aeabi_d2ulz(x); }
HELPER i64 __aeabi_f2lz(float x) { return __aeabi_d2lz(x); }
