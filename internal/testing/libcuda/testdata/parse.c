// Reads the part of PTX that Muster uses, and checks its names and types. Anything else is refused.
#include "ptx.h"
#include <ctype.h>

#define INTEGERS ".s32.u32.s64.u64"
#define FLOATS ".f32.f64"
#define BITS ".b32.b64"
#define STORED ".s8.u8.s16.u16" INTEGERS FLOATS BITS

// The operands are: t, of the instruction's type; s, that or a special register; w, twice as wide; x, at least as
// wide; u, a u32; p, a predicate; m, an address; n, a parameter; l, a label. A capital takes no constant.
static const struct form {
	const char *name;
	enum operation operation;
	const char *types, *operands;
} forms[] = {
	{"mov", MOV, INTEGERS FLOATS BITS, "Ts"}, {"cvta.to.global", MOV, ".u64", "TT"}, {"ld.param", MOV, INTEGERS, "Tn"},
	{"ld.global", LD, STORED, "Xm"}, {"st.global", ST, STORED, "mX"},
	{"add", ADD, INTEGERS, "Ttt"}, {"add.rn", ADD, FLOATS, "Ttt"}, {"sub", SUB, INTEGERS, "Ttt"},
	{"mul.lo", MUL, INTEGERS, "Ttt"}, {"mul.rn", MUL, FLOATS, "Ttt"}, {"mul.wide", MUL, ".u32", "Wtt"},
	{"mad.lo", MAD, INTEGERS, "Tttt"}, {"mad.wide", MAD, ".u32", "Wttw"},
	{"min", MIN, INTEGERS FLOATS, "Ttt"}, {"max", MAX, INTEGERS FLOATS, "Ttt"},
	{"and", AND, BITS, "Ttt"}, {"or", OR, BITS, "Ttt"}, {"xor", XOR, BITS, "Ttt"}, {"shr", SHR, ".u32.u64", "Ttu"},
	{"setp.ge", AT_LEAST, ".u32.u64", "Ptt"}, {"testp.notanumber", IS_NAN, FLOATS, "PT"},
	{"bra", BRA, "", "l"}, {"ret", RET, "", ""},
};

static const char *rest;
static char token[32];
static struct kernel *k;

#define SYNTAX(holds, format, ...) ((holds) ? (void)0 : broken("PTX", format " before \"%.30s\"", ##__VA_ARGS__, rest))

static void advance(void) {
	while (rest += strspn(rest, " \t\n"), strncmp(rest, "//", 2) == 0) rest += strcspn(rest, "\n");
	size_t n = 0;
	while (rest[n] && (isalnum(rest[n]) || strchr("_$%.-", rest[n]))) n++;
	n = n ?: *rest != 0;
	SYNTAX(n < sizeof token, "a long word");
	memcpy(token, rest, n), token[n] = 0, rest += n;
}

static bool accept(const char *word) { return strcmp(token, word) == 0 && (advance(), true); }
static void expect(const char *word) { SYNTAX(accept(word), "expected %s and not %s", word, token); }

static bool is_among(const char *type, const char *types) {
	const char *at = strstr(types, type);
	return *type == '.' && at && (at[strlen(type)] == '.' || at[strlen(type)] == 0);
}

static struct type type_of(const char *word) { return (struct type){word[1], word[1] == 'p' ? 1 : atoi(word + 2)}; }

static struct type declared_type(const char *types) {
	SYNTAX(is_among(token, types), "unknown type %s", token);
	struct type t = type_of(token);
	return advance(), t;
}

static u64 number(void) {
	char *end;
	u64 value = strtoull(token, &end, 0);
	SYNTAX(*token && !*end, "%s is not a number", token);
	return advance(), value;
}

static int slot_named(const char *name) {
	int i = k->slot_count - 1;
	while (i >= 0 && strcmp(k->slots[i].name, name)) i--;
	return i;
}

static int add_slot(struct slot s) {
	SYNTAX(k->slot_count < MOST, "too many names");
	k->slots[k->slot_count] = s;
	return k->slot_count++;
}

static void identifier(char *name) {
	SYNTAX((isalpha(*token) || (strchr("_$%", *token) && token[1])) && !strpbrk(token + 1, "%.-"), "%s is no name", token);
	strcpy(name, token), advance();
}

static void declare(struct slot s) {
	SYNTAX(slot_named(token) < 0, "%s is declared twice", token);
	identifier(s.name), add_slot(s);
}

// Signed and unsigned types mix, and bits mix with any type.
static bool fits(struct type have, struct type want, bool may_be_wider) {
	return (have.letter == 'b' || want.letter == 'b' || (have.letter == 'f') == (want.letter == 'f')) &&
		(have.bits == want.bits || (may_be_wider && want.letter != 'f' && have.bits > want.bits));
}

static int operand(struct instruction *in, char code) {
	struct type want = in->type;
	switch (tolower(code)) {
		case 'w': want.bits *= 2; break;
		case 'u': want = type_of(".u32"); break;
		case 'p': want = type_of(".pred"); break;
		case 'm': want = type_of(".u64"); // fall through
		case 'n': expect("[");
	}
	if (strchr("tswu", code) && (isdigit(*token) || *token == '-')) {
		SYNTAX(want.letter != 'f', "an integer where a float belongs");
		return add_slot((struct slot){.value = number() & ~0ull >> (64 - want.bits)});
	}
	int i = slot_named(token);
	SYNTAX(i > ALWAYS, "%s is not declared", token);
	struct slot s = k->slots[i];
	SYNTAX(s.role == (code == 'l' ? LABEL : code == 'n' ? PARAMETER : REGISTER) || (s.role == SPECIAL && code == 's'),
		"%s cannot be used here", token);
	SYNTAX(code == 'l' || fits(s.type, want, code == 'X'), "%s does not match the type", token);
	advance();
	if (code == 'm' && accept("+")) in->offset = number();
	if (code == 'm' || code == 'n') expect("]");
	return i;
}

static void instruction(void) {
	SYNTAX(k->length < MOST, "too many instructions");
	struct instruction *in = &k->code[k->length++];
	if (accept("@")) in->guard = operand(in, 'P');
	for (const struct form *f = forms; f < forms + sizeof forms / sizeof *forms; f++) {
		const char *type = token + strlen(f->name);
		if (strncmp(token, f->name, strlen(f->name)) || (*f->types ? !is_among(type, f->types) : *type)) continue;
		if (*type && strchr(type + 1, '.')) continue;
		in->operation = f->operation;
		if (*type) in->type = type_of(type);
		advance();
		for (int i = 0; f->operands[i]; i++) {
			if (i) expect(",");
			in->operands[i] = operand(in, f->operands[i]);
		}
		if (isupper(*f->operands)) in->mask = ~0ull >> (64 - k->slots[in->operands[0]].type.bits);
		expect(";");
		return;
	}
	SYNTAX(false, "unknown instruction %s", token);
}

static void entry(void) {
	static const char *const specials[] = {"%tid.x", "%ntid.x", "%ctaid.x", "%nctaid.x"};
	add_slot((struct slot){.value = true});
	for (int i = 0; i < 4; i++) strcpy(k->slots[add_slot((struct slot){.role = SPECIAL, .type = {'u', 32}})].name, specials[i]);
	expect(".visible"), expect(".entry"), identifier(k->name), expect("(");
	do {
		expect(".param"), declare((struct slot){.role = PARAMETER, .type = declared_type(INTEGERS)});
		SYNTAX(++k->parameter_count <= 8, "too many parameters");
	} while (accept(","));
	expect(")"), expect("{");
	while (!accept("}")) {
		if (accept(".reg")) {
			struct type t = declared_type(".pred" INTEGERS FLOATS BITS);
			do declare((struct slot){.role = REGISTER, .type = t, .value = 0xa5a5a5a5}); // one begins undefined
			while (accept(","));
			expect(";");
		} else if (*rest == ':') {
			declare((struct slot){.role = LABEL, .value = k->length}), expect(":");
		} else {
			instruction();
		}
	}
}

void parse(const char *text, u64 module) {
	rest = text, advance();
	// A later target needs a later version, and is not modelled.
	expect(".version"), expect("6.0"), expect(".target"), expect("sm_50"), expect(".address_size"), expect("64");
	while (*token) {
		k = calloc(1, sizeof *k), entry();
		for (struct object *o = objects; o; o = o->next)
			SYNTAX(o->kind != FUNCTION || o->of != module || strcmp(((struct kernel *)o->body)->name, k->name),
				"%s is defined twice", k->name);
		struct object *function = create(FUNCTION, 0, 0);
		function->body = k, function->of = module;
	}
}
