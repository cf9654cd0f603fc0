! muster.h for Fortran programs, whether they use mpif.h, mpi or mpi_f08. Muster's docs/c-recovery.md is the reference.
! It has interfaces alone: libmpi has the code, in front/recovery_fortran.c.
module muster
  use, intrinsic :: iso_c_binding, only: c_bool, c_char, c_int, c_int64_t
  implicit none
  private
  public :: muster_run, muster_interrupted, muster_piece, muster_constant, muster_save, muster_load, muster_length
  public :: muster_flush, muster_set, muster_replacement, muster_retire

  ! By Fortran's rules this is the very type of mpi_f08, of either face.
  type, bind(C) :: MPI_Comm
    integer(c_int) :: MPI_VAL
  end type

  ! A box of a named global array. It points to its data, which must be a TARGET or a section of one.
  type, bind(C) :: muster_piece
    private
    integer(c_int64_t) :: opaque(100)
  end type

  interface muster_piece
    ! The whole of an array, or a scalar.
    type(muster_piece) function whole(name, data) bind(C, name="muster_fortran_whole")
      import
      character(*, c_char), intent(in) :: name
      type(*), target :: data(..)
    end function

    ! shape is that of the global array. start counts from 0, as in MPI_Type_create_subarray.
    type(muster_piece) function box(name, data, shape, start) bind(C, name="muster_fortran_box")
      import
      character(*, c_char), intent(in) :: name
      type(*), target :: data(..)
      integer(c_int), intent(in) :: shape(:), start(:)
    end function

    type(muster_piece) function large_box(name, data, shape, start) bind(C, name="muster_fortran_large_box")
      import
      character(*, c_char), intent(in) :: name
      type(*), target :: data(..)
      integer(c_int64_t), intent(in) :: shape(:), start(:)
    end function
  end interface

  interface muster_run
    logical(c_bool) function run(comm) bind(C, name="muster_fortran_run")
      import
      integer(c_int), intent(inout) :: comm
    end function

    logical(c_bool) function run_f08(comm) bind(C, name="muster_fortran_run_f08")
      import
      type(MPI_Comm), intent(inout) :: comm
    end function
  end interface

  interface
    logical(c_bool) function muster_interrupted() bind(C, name="muster_fortran_interrupted")
      import
    end function

    type(muster_piece) function muster_constant(piece) bind(C, name="muster_fortran_constant")
      import
      type(muster_piece), intent(in) :: piece
    end function

    ! pieces is one, or a list.
    subroutine muster_save(step, pieces) bind(C, name="muster_fortran_save")
      import
      integer(c_int), value :: step
      type(muster_piece), intent(in) :: pieces(..)
    end subroutine

    subroutine muster_load(step, pieces) bind(C, name="muster_fortran_load")
      import
      integer(c_int), intent(out) :: step
      type(muster_piece), intent(in) :: pieces(..)
    end subroutine

    subroutine muster_length(name, length) bind(C, name="muster_fortran_length")
      import
      character(*, c_char), intent(in) :: name
      integer(c_int64_t), intent(out) :: length
    end subroutine

    subroutine muster_flush() bind(C, name="muster_fortran_flush")
    end subroutine

    subroutine muster_set(option, value) bind(C, name="muster_fortran_set")
      import
      character(*, c_char), intent(in) :: option, value
    end subroutine

    logical(c_bool) function muster_replacement() bind(C, name="muster_fortran_replacement")
      import
    end function

    subroutine muster_retire() bind(C, name="muster_retire")
    end subroutine
  end interface
end module
