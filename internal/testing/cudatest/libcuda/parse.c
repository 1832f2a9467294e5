// Reads PTX as LLVM prints it. Whether it is well formed is left to ptxas.
#define _GNU_SOURCE
#include <ctype.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "standin.h"

// A Name is a register, a label or a variable.
typedef struct {
	char *text;
	enum { UNSEEN, REGISTER, LABEL, VARIABLE } kind;
	u64 value;
} Name;

static Program *program;
static Kernel *kernel;
static void *module_names, *kernel_names; // trees of Name
static const char *rest;
static char token[256];

static bool in_word(char c) { return isalnum(c) || (c && strchr("_.%$", c)); }

static void next(void) {
	for (;;) {
		while (isspace(*rest)) rest++;
		if (strncmp(rest, "//", 2)) break;
		rest = strchrnul(rest, '\n');
	}
	int n = *rest != 0;
	while ((in_word(*rest) || *rest == '-') && in_word(rest[n])) n++;
	snprintf(token, sizeof token, "%.*s", n, rest);
	rest += n;
}

static bool is(const char *text) { return !strcmp(token, text); }

static bool take(const char *text) {
	if (!*token) fail(INVALID_PTX, "the PTX ends too soon");
	return is(text) && (next(), true);
}

static void expect(const char *text) {
	if (!take(text)) fail(INVALID_PTX, "expected %s and found %s", text, token);
}

static u64 number(void) {
	bool hex_float = token[0] == '0' && (token[1] == 'f' || token[1] == 'd');
	char *end;
	u64 n = hex_float ? strtoull(token + 2, &end, 16) : strtoull(token, &end, 0);
	if (end == token || (*end && *end != 'U')) fail(INVALID_PTX, "expected a number and found %s", token);
	next();
	return n;
}

static int compare_names(const void *a, const void *b) { return strcmp(((const Name *)a)->text, ((const Name *)b)->text); }

static void free_name(void *name) { free(((Name *)name)->text), free(name); }

static Name *lookup(const char *text) {
	Name key = {.text = (char *)text}, **found;
	if ((found = tfind(&key, &kernel_names, compare_names)) || (found = tfind(&key, &module_names, compare_names))) return *found;
	Name *name = calloc(1, sizeof *name);
	name->text = strdup(text);
	tsearch(name, kernel ? &kernel_names : &module_names, compare_names);
	return name;
}

static Name *define(const char *text, int kind, u64 value) {
	Name *name = lookup(text);
	name->kind = kind, name->value = value;
	return name;
}

static u64 own_region(Space space, u64 size, int alignment) {
	return APPEND(program->regions, program->region_count, new_region(space, size, alignment));
}

// variable reads what follows a state space: a scalar, or an array of bytes with its content if it has any.
static void variable(Space space) {
	int alignment = (expect(".align"), number());
	u64 size = atoi(token + strlen(".b")) / 8;
	next();
	Name *name = define(token, VARIABLE, 0);
	if (next(), take("[")) size *= number(), expect("]");
	name->value = own_region(space, size, alignment);
	if (space == GLOBAL) memset(region_of(name->value)->data, 0, size);
	if (take("=")) {
		expect("{");
		for (u64 at = name->value; !take("}"); take(",")) *locate(at++, 1, GLOBAL, 0, name->text) = number();
	}
	expect(";");
}

// dynamic_array reads the declaration of a shared array with no size.
static void dynamic_array(void) {
	int alignment = (expect(".shared"), expect(".align"), number());
	expect(".b8"), define(token, VARIABLE, own_region(SHARED, MAX_SHARED, alignment));
	next(), expect("["), expect("]"), expect(";");
}

static int constant(u64 bits) {
	int i = 0;
	while (i < kernel->constant_count && kernel->constants[i][0] != bits) i++;
	if (i == kernel->constant_count) {
		kernel->constants = realloc(kernel->constants, ++kernel->constant_count * sizeof(Register));
		EACH_LANE kernel->constants[i][l] = bits;
	}
	return -1 - i;
}

static void note_shared(u64 address) {
	for (int i = 0; i < kernel->shared_count; i++)
		if (kernel->shared[i] == address) return;
	APPEND(kernel->shared, kernel->shared_count, address);
}

static int operand(void) {
	if (isdigit(*token) || *token == '-') return constant(number());
	Name *name = lookup(token);
	next();
	if (name->kind == UNSEEN) name->kind = REGISTER, name->value = kernel->registers++;
	if (name->kind == REGISTER) return name->value;
	if (region_of(name->value)->space == SHARED) note_shared(name->value);
	return constant(name->value);
}

static void instruction(const char *start) {
	Instruction in = {.text = strndup(start, strcspn(start, ";"))};
	if (take("@")) in.negated = take("!"), in.guard = operand();
	char opcode[sizeof token];
	strcpy(opcode, token), next();
	bool braces_first = is("{");
	while (!take(";")) {
		if (take(",") || take("{") || take("}") || take("[") || take("]")) continue;
		if (is("+") && !strncmp(opcode, "cp.", 3)) fail(INVALID_PTX, "the stand-in does not know offsets in %s", in.text);
		else if (take("+")) in.offset = number();
		else if (*token == '$') in.offset = (intptr_t)lookup(token), next(); // until every label is known
		else if (in.count < (int)(sizeof in.operands / sizeof(int))) in.operands[in.count++] = operand();
		else fail(INVALID_PTX, "too many operands in %s", in.text);
	}
	if (!decode(&in, opcode, braces_first)) fail(INVALID_PTX, "the stand-in does not know %s", in.text);
	APPEND(kernel->code, kernel->length, in);
}

// Newer LLVM loads three neighbours as an aligned vector of four. On a GPU that cannot fault, even at the end of a buffer.
static void note_unused_elements(void) {
	int *mentions = calloc(kernel->registers, sizeof *mentions);
	Instruction *end = kernel->code + kernel->length;
	for (Instruction *in = kernel->code; in < end; in++)
		for (int i = 0; i < in->count; i++)
			if (in->operands[i] >= 0) mentions[in->operands[i]]++;
	for (Instruction *in = kernel->code; in < end; in++)
		for (int i = in->mode - 1; in->kind == LOAD && i > 0 && mentions[in->operands[i]] == 1; i--) in->unused++;
	free(mentions);
}

static void body(void) {
	for (int depth = 1; depth > 0;) {
		if (take("{")) depth++;
		else if (take("}")) depth--;
		else if (take(".shared")) variable(SHARED);
		else if (take(".local")) variable(LOCAL);
		else if (is(".reg") || is(".pragma")) rest = strchrnul(rest, ';'), next(), expect(";");
		else if (*rest == ':') define(token, LABEL, kernel->length), next(), next();
		else instruction(rest - strlen(token));
	}
	APPEND(kernel->code, kernel->length, (Instruction){.kind = RETURN, .text = strdup("the end")});
	for (Instruction *in = kernel->code; in < kernel->code + kernel->length; in++)
		if (in->kind == BRANCH) in->offset = ((Name *)in->offset)->value;
	note_unused_elements();
}

static void entry(void) {
	APPEND(program->kernels, program->kernel_count, (Kernel){.name = strdup(token), .registers = SPECIAL_REGISTERS});
	kernel = &program->kernels[program->kernel_count - 1];
	define("%tid.x", REGISTER, TID), define("%ntid.x", REGISTER, NTID);
	define("%ctaid.x", REGISTER, CTAID), define("%nctaid.x", REGISTER, NCTAID);
	kernel->param_region = own_region(PARAM, 8 * MAX_PARAMS, 8);
	for (next(), expect("("); !take(")"); next(), take(",")) {
		expect(".param");
		if (!take(".u64")) expect(".b64");
		while (*token == '.' || isdigit(*token)) next(); // what a pointer points to
		if (kernel->params == MAX_PARAMS) fail(INVALID_PTX, "%s has more than 4096 bytes of parameters", kernel->name);
		define(token, VARIABLE, kernel->param_region + 8 * kernel->params++);
	}
	expect(".reqntid"), kernel->threads = number();
	while (take(",")) expect("1");
	if (take(".minnctapersm")) number();
	expect("{"), body();
	for (int i = 0; i < kernel->shared_count; i++) {
		const Region *r = region_of(kernel->shared[i]);
		if (r->size == MAX_SHARED) kernel->dynamic = kernel->shared[i];
		else kernel->static_shared += (r->size + r->alignment - 1) / r->alignment * r->alignment;
	}
	if (kernel->static_shared > STATIC_SHARED) fail(INVALID_PTX, "%s declares %d bytes of shared memory, which is over 48 KiB", kernel->name, kernel->static_shared);
}

static void forget(void **names) { tdestroy(*names, free_name), *names = NULL; }

void parse(Program *into, const char *ptx) {
	program = into, rest = ptx;
	forget(&module_names);
	for (next(); forget(&kernel_names), kernel = NULL, *token;) {
		if (take(".version")) next();
		else if (take(".target")) program->target = atoi(token + strlen("sm_")), next();
		else if (take(".address_size")) expect("64");
		else if (take(".global")) variable(GLOBAL);
		else if (take(".shared")) variable(SHARED);
		else if (take(".extern")) dynamic_array();
		else expect(".visible"), expect(".entry"), entry();
	}
}

void free_program(Program *p) {
	for (Kernel *k = p->kernels; k < p->kernels + p->kernel_count; k++) {
		for (int i = 0; i < k->length; i++) free(k->code[i].text);
		free(k->name), free(k->code), free(k->constants), free(k->shared);
	}
	for (int i = 0; i < p->region_count; i++) free_region(p->regions[i]);
	free(p->kernels), free(p->regions);
}
