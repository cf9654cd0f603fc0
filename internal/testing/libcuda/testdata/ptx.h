// A kernel, as parse.c leaves it for kernel.c.
#include "standin.h"

enum operation { MOV, LD, ST, ADD, SUB, MUL, MAD, MIN, MAX, AND, OR, XOR, SHR, AT_LEAST, IS_NAN, BRA, RET };

// letter is b, s, u, f, or p for a predicate.
struct type { char letter; int bits; };

// Whatever an operand can name has a slot. The first ones are these, and the parameters follow.
enum { ALWAYS, TID, NTID, CTAID, NCTAID, PARAMETERS, MOST = 64 };

struct slot {
	char name[32];
	enum { CONSTANT, SPECIAL, PARAMETER, REGISTER, LABEL } role;
	struct type type;
	u64 value;
};

struct instruction {
	enum operation operation;
	struct type type;
	int guard, operands[4];
	u64 offset, mask; // the mask is that of the register written
};

struct kernel {
	char name[32];
	int slot_count, parameter_count, length;
	struct slot slots[MOST];
	struct instruction code[MOST];
};

void parse(const char *text, u64 module);
