/* What files share with packing. */
#ifndef PACK_H
#define PACK_H

enum direction { PACKING, UNPACKING };

/* Converts the first basic elements of copies of a datatype. */
void convert_external32(enum direction direction, const struct datatype *type, const void *address, MPI_Count elements, void *packed);

#endif
