// The regions that device addresses name.
#include <stdlib.h>
#include <string.h>

#include "standin.h"

Region regions[MAX_REGIONS];
static u64 region_count = 1; // so that no address is 0

u64 new_region(Space space, u64 size, int alignment) {
	u64 bytes = space == LOCAL ? size * MAX_THREADS : size;
	char *data = region_count < MAX_REGIONS ? malloc(bytes) : NULL;
	if (!data) fail(OUT_OF_MEMORY, "the stand-in has no room for %lu bytes", bytes);
	Region *r = &regions[region_count];
	*r = (Region){memset(data, standin_samples_blocks ? 0 : POISON, bytes), size, space, alignment};
	if (space == GLOBAL || space == SHARED) r->users = calloc(size + 1, sizeof(u32));
	if (space == SHARED) r->awaited = calloc(size / COPY_BYTES + 1, 1);
	return region_count++ << OFFSET_BITS;
}

void free_region(u64 address) {
	Region *r = region_of(address);
	free(r->data), free(r->users), free(r->awaited);
	*r = (Region){.space = r->space};
}

void bad_access(u64 address, u64 size, Space space, const char *doing) {
	const Region *r = region_of(address);
	u64 offset = offset_of(address);
	if (r->space == GENERIC || offset >> (OFFSET_BITS - 1)) fail(ILLEGAL_ADDRESS, "out of bounds: %#lx is in no allocation, in %s", address, doing);
	if (!r->data) fail(ILLEGAL_ADDRESS, "use after free, in %s", doing);
	if (space != r->space && space != GENERIC) fail(ILLEGAL_ADDRESS, "an address of another state space, in %s", doing);
	fail(ILLEGAL_ADDRESS, "out of bounds: %lu bytes at %lu of %lu, in %s", size, offset, r->size, doing);
}
