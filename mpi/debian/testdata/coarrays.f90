! What a coarray program does: puts and gets with strides, atomics, locks, events, components and collectives.
program coarrays
  use iso_fortran_env, only: atomic_int_kind, event_type, lock_type
  implicit none
  type :: bag
    integer, allocatable :: items(:)
  end type
  integer, parameter :: n = 40, rounds = 5
  real(8), allocatable :: field(:)[:]
  real(8) :: column(n/2)
  integer(atomic_int_kind) :: tickets[*]
  integer :: guarded[*], me, images, next, previous, i, total
  type(lock_type) :: mutex[*]
  type(event_type) :: ready[*]
  type(bag) :: mine[*]

  me = this_image()
  images = num_images()
  next = modulo(me, images) + 1
  previous = modulo(me - 2, images) + 1

  allocate (field(n)[*])
  field = 0
  guarded = 0
  call atomic_define(tickets, 0)
  allocate (mine%items(me + 2))
  mine%items = 100*me
  sync all

  field(1:n:2)[next] = [(real(me + i, 8), i=1, n/2)]
  event post(ready[next])
  event wait(ready)
  call expect(all(field(1:n:2) == [(previous + i, i=1, n/2)]) .and. all(field(2:n:2) == 0), 'a strided put')
  column = field(1:n:2)[next]
  call expect(all(column == [(me + i, i=1, n/2)]), 'a strided get')
  call expect(mine[next]%items(next + 2) == 100*next, 'an allocatable component')

  do i = 1, rounds
    call atomic_add(tickets[1], 1)
    lock (mutex[1])
    guarded[1] = guarded[1] + 1
    unlock (mutex[1])
  end do
  sync all
  call atomic_ref(total, tickets[1])
  call expect(total == rounds*images .and. guarded[1] == total, 'atomics and locks')

  total = me
  call co_sum(total)
  call expect(total == images*(images + 1)/2, 'co_sum')
  deallocate (field)
  print '(a, i0, a)', 'image ', me, ' has the right answers'

contains

  subroutine expect(right, what)
    logical, intent(in) :: right
    character(*), intent(in) :: what
    if (.not. right) error stop 'wrong: '//what
  end subroutine
end program
