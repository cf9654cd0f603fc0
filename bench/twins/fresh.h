/* Follows fresh.go. It is a header so that the loops are inlined, as they are in Go. */
#ifndef FRESH_H
#define FRESH_H

enum { LINE_BYTES = 64, LINE_DOUBLES = LINE_BYTES / sizeof(double) };

#define STALE "data arrived without the stamp of its iteration"

static inline int stamp_of(int left)
{
    return 1 + ((left - 1) & 63);
}

static inline void write_bytes(const struct trial *t, char *block, int n, int stamp)
{
    if (t->osu)
        return;
    for (int i = 0; i < n; i += LINE_BYTES)
        block[i] = (char)stamp;
}

static inline void read_bytes(const struct trial *t, const char *block, int n, int stamp)
{
    if (t->osu)
        return;
    for (int i = 0; i < n; i += LINE_BYTES)
        if (block[i] != stamp)
            fail(STALE);
}

static inline void write_doubles(const struct trial *t, double *block, int n, double stamp)
{
    if (t->osu)
        return;
    for (int i = 0; i < n; i += LINE_DOUBLES)
        block[i] = stamp;
}

static inline void read_doubles(const struct trial *t, const double *block, int n, double stamp)
{
    if (t->osu)
        return;
    for (int i = 0; i < n; i += LINE_DOUBLES)
        if (block[i] != stamp)
            fail(STALE);
}

#endif
