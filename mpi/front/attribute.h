/* The attributes that a program caches on communicators, datatypes and windows. These run its callbacks, and return their errors. */

/* An object that has attributes. */
struct owner {
	enum kind kind;
	handle_t handle;
	struct attribute **list;
};

int attribute_set(struct owner owner, int keyval, void *value);
int attribute_get(struct owner owner, int keyval, void **attribute_val, int *flag);
int attribute_unset(struct owner owner, int keyval);
/* For an attribute that is set. It is a pointer until it is given another form. */
void attribute_set_form(struct owner owner, int keyval, enum attribute_form form);
enum attribute_form attribute_form(struct owner owner, int keyval);

/* For a duplicate. After an error it has no attributes. */
int comm_copy_attributes(struct comm *from, struct comm *to);
int datatype_copy_attributes(struct datatype *from, struct datatype *to);

/* For an object that the program frees, while its handle still works. The newest goes first, and an error keeps the rest. */
int attributes_delete(struct owner owner);
int comm_delete_attributes(struct comm *comm);
int datatype_delete_attributes(struct datatype *type);

bool keyval_is_predefined(int keyval);
