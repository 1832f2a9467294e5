// What LLVM calls by itself when it copies or clears memory in a linked file. The file may define its own.
#include <stddef.h>

#define HELPER __attribute__((weak, visibility("hidden")))

HELPER void *memcpy(void *restrict to, const void *restrict from, size_t n) {
  for (size_t i = 0; i < n; i++) ((char *)to)[i] = ((const char *)from)[i];
  return to;
}

HELPER void *memmove(void *to, const void *from, size_t n) {
  if ((size_t)to < (size_t)from) {
    for (size_t i = 0; i < n; i++) ((char *)to)[i] = ((const char *)from)[i];
  } else {
    while (n--) ((char *)to)[n] = ((const char *)from)[n];
  }
  return to;
}

HELPER void *memset(void *to, int value, size_t n) {
  for (size_t i = 0; i < n; i++) ((char *)to)[i] = (char)value;
  return to;
}

#ifdef __arm__
// ARM's own names for them, which also come in forms that promise an alignment.
#define ARM_HELPERS(alignment)                                                                                  \
  HELPER void __aeabi_memcpy##alignment(void *to, const void *from, size_t n) { memcpy(to, from, n); }          \
  HELPER void __aeabi_memmove##alignment(void *to, const void *from, size_t n) { memmove(to, from, n); }        \
  HELPER void __aeabi_memset##alignment(void *to, size_t n, int value) { memset(to, value, n); }                \
  HELPER void __aeabi_memclr##alignment(void *to, size_t n) { memset(to, 0, n); }
ARM_HELPERS()
ARM_HELPERS(4)
ARM_HELPERS(8)
#endif
