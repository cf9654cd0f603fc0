/* twins BENCHMARK [-m MIN:MAX] [-i ITERATIONS] [-x WARMUP] [-d DECIMALS] [-t TAPER] [-H] [-a] [-o], with sizes in plain bytes.
 * `twins empty` only starts and ends, like bench/empty. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "twins.h"

enum { SMALL_MESSAGE_BYTES = 8192, MAX_MESSAGE_BYTES = 1 << 30, MAX_VALUES = 3, FEWEST_TAPERED = 4, UNSET = -1 };

struct repeats {
    int warmup, timed;
};

struct benchmark {
    const char *name, *title;
    const char *columns[MAX_VALUES];
    int element_bytes, max_bytes; /* both 0 for one row, labelled with the number of ranks */
    struct repeats small, large;
    void (*measure)(struct trial, double *);
};

static const struct benchmark all[] = {
    {"latency", "Latency", {"Latency (us)"}, 1, 4 << 20, {100, 10000}, {10, 1000}, measure_latency},
    {"bandwidth", "Bandwidth", {"Bandwidth (MB/s)"}, 1, 4 << 20, {10, 100}, {2, 20}, measure_bandwidth},
    {"rate", "Message Rate", {"MB/s", "Messages/s"}, 1, 4 << 20, {10, 100}, {2, 20}, measure_rate},
    {"ring", "Ring Exchange Latency", {"Avg Latency(us)"}, 1, 1 << 20, {100, 1000}, {10, 100}, measure_ring},
    {"column", "Column Exchange Latency", {"Avg Latency(us)"}, 8, 1 << 20, {100, 1000}, {10, 100}, measure_column},
    {"allreduce", "Allreduce Latency", {"Avg Latency(us)"}, 8, 1 << 20, {100, 1000}, {10, 100}, measure_allreduce},
    {"bcast", "Broadcast Latency", {"Avg Latency(us)"}, 1, 1 << 20, {100, 1000}, {10, 100}, measure_bcast},
    {"allgather", "Allgather Latency", {"Avg Latency(us)"}, 1, 1 << 20, {100, 1000}, {10, 100}, measure_allgather},
    {"alltoall", "All-to-All Latency", {"Avg Latency(us)"}, 1, 1 << 20, {100, 1000}, {10, 100}, measure_alltoall},
    {"overlap", "Iallreduce Overlap", {"Computing (%)", "Sleeping (%)", "Alone (us)"}, 8, 16 << 20, {10, 100}, {3, 30}, measure_overlap},
    {"trickle", "Trickle", {"Core (%)"}, 1, 8, {0, 200}, {0, 200}, measure_trickle},
    {"put", "Put Latency", {"Latency (us)"}, 1, 4 << 20, {100, 10000}, {10, 1000}, measure_put},
    {"get", "Get Latency", {"Latency (us)"}, 1, 4 << 20, {100, 10000}, {10, 1000}, measure_get},
    {"atomic", "Fetch-and-Add Latency", {"Latency (us)"}, 0, 0, {100, 10000}, {0, 0}, measure_atomic},
#if HAVE_ULFM
    {"agree", "Agreement Latency", {"Avg Latency(us)"}, 0, 0, {100, 1000}, {0, 0}, measure_agree},
    {"recovery", "Recovery Time", {"Recovery (us)"}, 0, 0, {100, 1}, {0, 0}, measure_recovery},
#endif
};

struct options {
    int min_bytes, max_bytes, warmup, timed, decimals, alloc, taper, halfway, osu;
};

static const struct benchmark *find_benchmark(const char *name)
{
    for (size_t i = 0; i < sizeof all / sizeof all[0]; i++)
        if (strcmp(all[i].name, name) == 0)
            return &all[i];
    fail("choose a benchmark that `muster bench --help` lists; agree and recovery need an MPI that has ULFM");
}

static int parse_count(const char *text, int least)
{
    char *end;
    long n = strtol(text, &end, 10);
    if (end == text || *end != '\0' || n < least || n > MAX_MESSAGE_BYTES)
        fail("a flag's value is not a number in range");
    return (int)n;
}

static struct options parse_options(const struct benchmark *b, int argc, char **argv)
{
    struct options o = {b->element_bytes, b->max_bytes, UNSET, UNSET, 2, 0, 0, 0, 0};
    for (int flag; (flag = getopt(argc, argv, "m:i:x:d:t:Hao")) != -1;) {
        if (flag == 'm') {
            char *colon = strchr(optarg, ':');
            if (colon != NULL) {
                *colon = '\0';
                o.min_bytes = parse_count(optarg, 0);
            }
            o.max_bytes = parse_count(colon != NULL ? colon + 1 : optarg, o.min_bytes);
        } else if (flag == 'i') {
            o.timed = parse_count(optarg, 1);
        } else if (flag == 'x') {
            o.warmup = parse_count(optarg, 0);
        } else if (flag == 'd') {
            o.decimals = parse_count(optarg, 0);
        } else if (flag == 't') {
            o.taper = parse_count(optarg, 0);
        } else if (flag == 'H') {
            o.halfway = 1;
        } else if (flag == 'a') {
            o.alloc = 1;
        } else if (flag == 'o') {
            o.osu = 1;
        } else {
            fail("the flags are -m MIN:MAX, -i ITERATIONS, -x WARMUP, -d DECIMALS, -t TAPER, -H, -a and -o");
        }
    }
    return o;
}

static void print_header(const struct benchmark *b)
{
    printf("# MPI %s Test\n%-10s", b->title, b->element_bytes > 0 ? "# Size" : "# Ranks");
    for (int i = 0; i < MAX_VALUES && b->columns[i] != NULL; i++)
        printf("%20s", b->columns[i]);
    printf("\n");
}

static int taper(struct options o, int iterations, int bytes)
{
    if (o.taper == 0)
        return iterations;
    int fewest = iterations < FEWEST_TAPERED ? iterations : FEWEST_TAPERED;
    int tapered = (int)((long long)iterations * o.taper / ((long long)o.taper + bytes));
    return tapered > fewest ? tapered : fewest;
}

static void run_row(const struct benchmark *b, struct options o, struct trial t)
{
    struct repeats defaults = t.bytes > SMALL_MESSAGE_BYTES ? b->large : b->small;
    t.warmup = taper(o, o.warmup != UNSET ? o.warmup : defaults.warmup, t.bytes);
    t.timed = taper(o, o.timed != UNSET ? o.timed : defaults.timed, t.bytes);
    t.alloc = o.alloc;
    t.osu = o.osu;
    double values[MAX_VALUES];
    b->measure(t, values);
    if (t.rank != 0)
        return;
    printf("%-10d", b->element_bytes > 0 ? t.bytes : t.ranks);
    for (int i = 0; i < MAX_VALUES && b->columns[i] != NULL; i++)
        printf(" %19.*f", o.decimals, values[i]);
    printf("\n");
    fflush(stdout);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    if (argc > 1 && strcmp(argv[1], "empty") == 0)
        return MPI_Finalize();
    struct trial t = {0};
    MPI_Comm_rank(MPI_COMM_WORLD, &t.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &t.ranks);
    const struct benchmark *b = find_benchmark(argc > 1 ? argv[1] : "");
    struct options o = parse_options(b, argc - 1, argv + 1);
    if (t.ranks < 2)
        fail("a benchmark needs at least 2 ranks");

    if (t.rank == 0)
        print_header(b);
    long long unit = b->element_bytes;
    if (unit == 0) {
        run_row(b, o, t);
    } else {
        long long size = (o.min_bytes + unit - 1) / unit * unit;
        for (; size <= o.max_bytes; size = size > 0 ? 2 * size : unit) {
            t.bytes = (int)size;
            run_row(b, o, t);
            t.bytes = (int)(size + size / 2);
            if (o.halfway && size > 0 && size % (2 * unit) == 0 && t.bytes <= o.max_bytes)
                run_row(b, o, t);
        }
    }
    MPI_Finalize();
    return EXIT_SUCCESS;
}
