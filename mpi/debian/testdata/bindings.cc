// Uses the C++ bindings that MPI 3 removed, through Debian's library for them.
#include <mpi.h>
#include <cstdio>

static void add(const void *in, void *inout, int count, const MPI::Datatype &type)
{
	for (int i = 0; i < count && type == MPI::INT; i++)
		static_cast<int *>(inout)[i] += static_cast<const int *>(in)[i];
}

int copy(const MPI::Comm &, int, void *state, void *, void *out, bool &wanted)
{
	*static_cast<void **>(out) = state;
	wanted = true;
	return MPI::SUCCESS;
}

int main()
{
	MPI::Init();
	MPI::Intracomm world = MPI::COMM_WORLD.Dup();
	int rank = world.Get_rank(), sum = 0, thrown = MPI_SUCCESS;
	MPI::Op op;
	op.Init(add, true);
	world.Allreduce(&rank, &sum, 1, MPI::INT, op);
	op.Free();
	world.Set_errhandler(MPI::ERRORS_THROW_EXCEPTIONS);
	try {
		world.Send(&rank, 1, MPI::INT, world.Get_size(), 0);
	} catch (MPI::Exception &error) {
		thrown = error.Get_error_class();
	}
#if defined OPEN_MPI && !OMPI_HAVE_CXX_EXCEPTION_SUPPORT
	thrown = MPI::mpi_errno; // its handler only notes the code
#endif
#ifndef OPEN_MPI
	int keyval = MPI::Comm::Create_keyval(copy, MPI::Comm::NULL_DELETE_FN, &sum), *copied = nullptr;
	world.Set_attr(keyval, &rank);
	if (!world.Dup().Get_attr(keyval, &copied) || copied != &sum)
		return 1;
#endif
	if (sum == 3 && thrown == MPI_ERR_RANK)
		std::puts("this rank has the right answers");
	MPI::Finalize();
}
