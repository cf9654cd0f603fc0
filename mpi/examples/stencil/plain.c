/* Heat spreads over a plate, whose rows are divided among the ranks. The argument is the number of steps. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { HEIGHT = 120, WIDTH = 100, MODULUS = 1000003 };

/* u has a rank's rows, with a halo row on each side. The plate's top and bottom are joined, and so are its sides. */
static void advance(MPI_Comm comm, int rank, int ranks, int rows, double u[][WIDTH])
{
	int up = (rank + ranks - 1) % ranks, down = (rank + 1) % ranks;
	MPI_Sendrecv(u[1], WIDTH, MPI_DOUBLE, up, 0, u[rows + 1], WIDTH, MPI_DOUBLE, down, 0, comm, MPI_STATUS_IGNORE);
	MPI_Sendrecv(u[rows], WIDTH, MPI_DOUBLE, down, 1, u[0], WIDTH, MPI_DOUBLE, up, 1, comm, MPI_STATUS_IGNORE);
	static double next[HEIGHT][WIDTH];
	for (int i = 1; i <= rows; i++)
		for (int j = 0; j < WIDTH; j++) {
			double around = (u[i - 1][j] + u[i + 1][j]) + (u[i][(j + WIDTH - 1) % WIDTH] + u[i][(j + 1) % WIDTH]);
			next[i - 1][j] = u[i][j] + (around - 4 * u[i][j]) / 1024;
		}
	memcpy(u[1], next, rows * sizeof *next);
}

/* Every bit of every cell counts, and so does its place. Only rank 0 gets the result. */
static long long checksum(MPI_Comm comm, int first, int rows, double u[][WIDTH])
{
	long long own = 0, all = 0, bits;
	for (int i = 0; i < rows; i++)
		for (int j = 0; j < WIDTH; j++) {
			memcpy(&bits, &u[i + 1][j], sizeof bits);
			own += bits % MODULUS * ((first + i) * WIDTH + j + 1);
		}
	MPI_Reduce(&own, &all, 1, MPI_LONG_LONG, MPI_SUM, 0, comm);
	return all;
}

static void solve(MPI_Comm comm, int steps)
{
	int rank, ranks, step = 0;
	MPI_Comm_rank(comm, &rank);
	MPI_Comm_size(comm, &ranks);
	int first = rank * HEIGHT / ranks, rows = (rank + 1) * HEIGHT / ranks - first;
	static double u[HEIGHT + 2][WIDTH];
	for (int i = 0; i < rows; i++)
		for (int j = 0; j < WIDTH; j++)
			u[i + 1][j] = (first + i) * j % 97;

	while (step < steps) {
		advance(comm, rank, ranks, rows, u);
		step++;
	}
	long long sum = checksum(comm, first, rows, u);
	if (rank == 0)
		printf("checksum %lld after %d steps\n", sum, step);
}

int main(int argc, char **argv)
{
	MPI_Init(&argc, &argv);
	MPI_Comm comm = MPI_COMM_WORLD;
	int ranks, steps = argc > 1 ? atoi(argv[1]) : 100000;
	MPI_Comm_size(comm, &ranks);
	if (ranks > HEIGHT || steps < 1) {
		fprintf(stderr, "usage: %s [STEPS], on up to %d ranks\n", argv[0], HEIGHT);
		MPI_Abort(comm, 2);
	}
	solve(comm, steps);
	MPI_Finalize();
}
