/* The attributes that a program caches on communicators and datatypes. These run its callbacks, and return their errors. */

/* For a duplicate. After an error it has no attributes. */
int comm_copy_attributes(struct comm *from, struct comm *to);
int datatype_copy_attributes(struct datatype *from, struct datatype *to);

/* For an object that the program frees, while its handle still works. The newest goes first, and an error keeps the rest. */
int comm_delete_attributes(struct comm *comm);
int datatype_delete_attributes(struct datatype *type);

bool keyval_is_predefined(int keyval);
