/* Cartesian, graph and distributed graph topologies. ranks: 7 */
#include "check.h"

#define INTS(...) ((int[]){__VA_ARGS__})
#define SAME(array, ...) EQUAL(memcmp(array, INTS(__VA_ARGS__), sizeof INTS(__VA_ARGS__)), 0)
#define BALANCES(nodes, dims, ...) \
	do { \
		int *sides = dims; \
		OK(MPI_Dims_create(nodes, sizeof dims / sizeof(int), sides)); \
		SAME(sides, __VA_ARGS__); \
	} while (0)

static int kind_of(MPI_Comm comm)
{
	int kind;
	OK(MPI_Topo_test(comm, &kind));
	return kind;
}

static void dimensions(void)
{
	BALANCES(72, INTS(0, 0), 9, 8);
	BALANCES(7, INTS(0, 0, 0), 7, 1, 1);
	BALANCES(360, INTS(0, 0, 0), 10, 6, 6);
	BALANCES(24, INTS(0, 2, 0), 4, 2, 3);
	BALANCES(2147483647, INTS(0, 0), 2147483647, 1);
	int many[40] = {0};
	OK(MPI_Dims_create(1 << 30, 40, many));
	TRUE(many[0] == 2 && many[29] == 2 && many[30] == 1 && many[39] == 1);
	OK(MPI_Dims_create(1, 0, NULL));
	FAILS(MPI_Dims_create(7, 2, INTS(0, 3)), MPI_ERR_DIMS);
	FAILS(MPI_Dims_create(8, 2, INTS(2, 2)), MPI_ERR_DIMS);
	FAILS(MPI_Dims_create(8, 2, INTS(-1, 0)), MPI_ERR_DIMS);
}

/* It has 2 rows that end, of 3 columns that wrap. */
static void ask_grid(MPI_Comm grid)
{
	int n, dims[2], periods[2], coords[2], ends[2], row = rank / 3, column = rank % 3;
	EQUAL(kind_of(grid), MPI_CART);
	OK(MPI_Cartdim_get(grid, &n));
	OK(MPI_Cart_get(grid, n, dims, periods, coords));
	SAME(dims, 2, 3), SAME(periods, 0, 1), SAME(coords, row, column);
	OK(MPI_Cart_coords(grid, 5, 2, coords));
	SAME(coords, 1, 2);
	OK(MPI_Cart_rank(grid, INTS(1, -5), &n));
	EQUAL(n, 4);
	OK(MPI_Cart_shift(grid, 0, 1, &ends[0], &ends[1]));
	SAME(ends, row ? column : MPI_PROC_NULL, row ? MPI_PROC_NULL : 3 + column);
	OK(MPI_Cart_shift(grid, 1, -4, &ends[0], &ends[1]));
	SAME(ends, 3 * row + (column + 1) % 3, 3 * row + (column + 2) % 3);
	int around[4] = {-9, -9, -9, -9};
	OK(MPI_Neighbor_allgather(&rank, 1, MPI_INT, around, 1, MPI_INT, grid));
	SAME(around, row ? column : -9, row ? -9 : 3 + column, ends[1], ends[0]);

	MPI_Comm line;
	OK(MPI_Cart_sub(grid, INTS(1, 0), &line));
	OK(MPI_Cart_get(line, 1, dims, periods, coords));
	TRUE(dims[0] == 2 && !periods[0] && coords[0] == row);
	OK(MPI_Allgather(&rank, 1, MPI_INT, ends, 1, MPI_INT, line));
	SAME(ends, column, 3 + column);
	OK(MPI_Comm_free(&line));
	OK(MPI_Cart_sub(grid, INTS(0, 0), &line));
#ifndef OPEN_MPI
	EQUAL(line == MPI_COMM_NULL, rank != 0);
	if (rank == 0)
#endif
	{
		OK(MPI_Cartdim_get(line, &n));
		EQUAL(n, 0);
		OK(MPI_Comm_free(&line));
	}

	FAILS(MPI_Cart_rank(grid, INTS(2, 0), &n), MPI_ERR_ARG);
	FAILS(MPI_Cart_coords(grid, 6, 2, coords), MPI_ERR_RANK);
	FAILS(MPI_Cart_coords(grid, 0, 1, coords), MPI_ERR_ARG);
	FAILS(MPI_Cart_shift(grid, 2, 1, &n, &n), MPI_ERR_DIMS);
	FAILS(MPI_Graphdims_get(grid, &n, &n), MPI_ERR_TOPOLOGY);
}

static void cartesian(void)
{
	MPI_Comm grid, dup;
	int place;
	FAILS(MPI_Cart_create(MPI_COMM_WORLD, 2, INTS(65536, 65536), INTS(0, 0), 0, &grid), MPI_ERR_ARG);
	FAILS(MPI_Cart_create(MPI_COMM_WORLD, 2, INTS(2, 0), INTS(0, 0), 0, &grid), MPI_ERR_DIMS);
	FAILS(MPI_Cartdim_get(MPI_COMM_WORLD, &place), MPI_ERR_TOPOLOGY);
	OK(MPI_Cart_map(MPI_COMM_WORLD, 2, INTS(2, 3), INTS(0, 5), &place));
	EQUAL(place, rank < 6 ? rank : MPI_UNDEFINED);
	OK(MPI_Cart_create(MPI_COMM_WORLD, 2, INTS(2, 3), INTS(0, 5), 1, &grid));
	EQUAL(grid == MPI_COMM_NULL, rank == 6);
	if (rank < 6) {
		OK(MPI_Comm_dup(grid, &dup));
		OK(MPI_Comm_free(&grid));
		ask_grid(dup);
		OK(MPI_Comm_free(&dup));
	}
}

static void graph(void)
{
	MPI_Comm star;
	int index[] = {2, 3, 4, 4}, edges[] = {2, 1, 0, 0}, got[8], n;
	FAILS(MPI_Graph_create(MPI_COMM_WORLD, 2, index, edges, 0, &star), MPI_ERR_RANK);
	FAILS(MPI_Graph_create(MPI_COMM_WORLD, 2, INTS(1, 0), edges, 0, &star), MPI_ERR_ARG);
	OK(MPI_Graph_map(MPI_COMM_WORLD, 4, index, edges, &n));
	EQUAL(n, rank < 4 ? rank : MPI_UNDEFINED);
	OK(MPI_Graph_create(MPI_COMM_WORLD, 4, index, edges, 0, &star));
	EQUAL(star == MPI_COMM_NULL, rank >= 4);
	if (rank >= 4)
		return;
	EQUAL(kind_of(star), MPI_GRAPH);
	OK(MPI_Graphdims_get(star, &got[0], &got[1]));
	SAME(got, 4, 4);
	OK(MPI_Graph_get(star, 4, 4, got, got + 4));
	SAME(got, 2, 3, 4, 4, 2, 1, 0, 0);
	OK(MPI_Graph_neighbors_count(star, rank, &n));
	EQUAL(n, INTS(2, 1, 1, 0)[rank]);
	OK(MPI_Graph_neighbors(star, 0, 1, got + 1));
	SAME(got, 2, 2, 4);
	FAILS(MPI_Graph_neighbors_count(star, 4, &n), MPI_ERR_RANK);
	OK(MPI_Comm_free(&star));
}

/* Each rank has two edges to the next, whose weights are its rank and 10 more. */
static void ask_ring(MPI_Comm ring, int weighted)
{
	int counts[3], ranks[4], weights[4] = {-1, -1, -1, -1}, before = (rank + size - 1) % size, next = (rank + 1) % size;
	EQUAL(kind_of(ring), MPI_DIST_GRAPH);
	OK(MPI_Dist_graph_neighbors_count(ring, &counts[0], &counts[1], &counts[2]));
	SAME(counts, 2, 2, weighted);
	OK(MPI_Dist_graph_neighbors(ring, 2, ranks, weights, 2, ranks + 2, weights + 2));
	SAME(ranks, before, before, next, next);
	if (weighted)
		SAME(weights, before, before + 10, rank, rank + 10);
	else
		SAME(weights, -1, -1, -1, -1);
	OK(MPI_Comm_free(&ring));
}

static void distributed(void)
{
	MPI_Comm ring;
	int before = (rank + size - 1) % size, next = (rank + 1) % size, *in = INTS(before, before), *out = INTS(next, next);
	OK(MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 2, in, INTS(before, before + 10), 2, out, INTS(rank, rank + 10), MPI_INFO_NULL, 0, &ring));
	ask_ring(ring, 1);
	OK(MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 2, in, MPI_UNWEIGHTED, 2, out, MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &ring));
	ask_ring(ring, 0);
	OK(MPI_Dist_graph_create(MPI_COMM_WORLD, 2, INTS(rank, rank), INTS(1, 1), out, MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &ring));
	ask_ring(ring, 0);

	/* One rank gives every edge. */
	int sources[7], degrees[7], destinations[14], weights[14];
	for (int i = 0; i < 14; i++)
		sources[i / 2] = i / 2, degrees[i / 2] = 2, destinations[i] = (i / 2 + 1) % size, weights[i] = i / 2 + i % 2 * 10;
	OK(MPI_Dist_graph_create(MPI_COMM_WORLD, rank == 3 ? size : 0, sources, degrees, destinations, rank == 3 ? weights : MPI_WEIGHTS_EMPTY,
	                         MPI_INFO_NULL, 1, &ring));
	ask_ring(ring, 1);

	FAILS(MPI_Dist_graph_create(MPI_COMM_WORLD, 1, &rank, INTS(1), &size, weights, MPI_INFO_NULL, 0, &ring), MPI_ERR_RANK);
	FAILS(MPI_Dist_graph_create(MPI_COMM_WORLD, 1, &rank, INTS(-1), out, weights, MPI_INFO_NULL, 0, &ring), MPI_ERR_ARG);
	FAILS(MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 1, in, INTS(-1), 1, out, weights, MPI_INFO_NULL, 0, &ring), MPI_ERR_ARG);
}

int main(void)
{
	begin();
	EQUAL(kind_of(MPI_COMM_WORLD), MPI_UNDEFINED);
	dimensions();
	cartesian();
	graph();
	distributed();
	return end();
}
