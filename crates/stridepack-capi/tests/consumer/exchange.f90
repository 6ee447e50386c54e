! The planned exchange, and sections as MPI's datatypes, on two ranks or more.
program exchange
  use, intrinsic :: iso_c_binding, only: c_f_pointer, c_ptr
  use, intrinsic :: iso_fortran_env, only: int64, real32, real64
  use mpi_f08
  use stridepack
  use stridepack_mpi
  implicit none
  integer, parameter :: n = 6
  type(spk_exchange) :: plan
  integer :: rank, ranks, side, first, i, j, ierror

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  side = n*ranks
  first = n*rank + 1
  call several_halos()
  call a_compilers_copy()
  call block_cyclic_from_shared_memory()
  call mistakes()
  call a_section_as_a_datatype()
  print '(a)', 'the results agree'
  call MPI_Finalize()

contains

  subroutine check(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what
    if (.not. holds) error stop what
  end subroutine

  function ring() result(values)
    integer :: values(0:n + 1)
    values = [(modulo(first + i - 2, side) + 1, i=0, n + 1)]
  end function

  subroutine several_halos()
    real(real64) :: a(0:n + 1), other(0:n + 1)
    integer :: b(0:n + 1)
    b = ring()*[0, (1, i=1, n), 0]
    a = b
    other = -b
    call spk_plan_halo(plan, MPI_COMM_WORLD%MPI_VAL, a, [first], [1], [side], a2=b)
    call plan%run(a, b)
    call check(all(a == ring() .and. b == ring()), 'two halos')
    call plan%run(other, b)
    call check(all(other == -ring()), 'another array')
    b = 1
    call plan%run(a, b, backwards=spk_sum)
    call check(all(b == [1, 2, (1, i=2, n - 1), 2, 1]), 'a sum')
    call check(index(plan%describe(), 'bytes by') > 0, 'the description')
    call plan%free()
  end subroutine

  ! An explicit shape makes the compiler pass a copy of a section, which is gone after each call.
  subroutine a_compilers_copy()
    real(real64) :: a(2, 0:n + 1)
    a = 0
    a(1, :) = ring()*[0, (1, i=1, n), 0]
    do j = 1, 4
      call step(a(1, :), j)
    end do
    call check(all(a(1, :) == ring() .and. a(2, :) == 0), 'a copy')
  end subroutine

  subroutine step(line, number)
    real(real64) :: line(n + 2)
    integer, intent(in) :: number
    if (number == 1) call spk_plan_halo(plan, MPI_COMM_WORLD, line, [first], [1], [side])
    if (number == 2) call plan%start(line)
    if (number == 3) call plan%wait(line)
    if (number == 4) call plan%free()
  end subroutine

  subroutine block_cyclic_from_shared_memory()
    real(real64), pointer :: rows(:, :)
    real(real32) :: dealt(n, 3)
    type(c_ptr) :: memory
    call spk_shared_alloc(MPI_COMM_WORLD, 8_int64*n*3, memory)
    call c_f_pointer(memory, rows, [n, 3])
    rows = reshape([((first + i - 1 + 100*j, i=1, n), j=1, 3)], [n, 3])
    call spk_plan_exchange(plan, MPI_COMM_WORLD, rows, [first, 1], dealt, [rank + 1, 1], wants_blocks=[1, 1], &
                           wants_grid=[ranks, 1])
    call plan%run(rows, dealt)
    call check(all(dealt == reshape([((rank + 1 + ranks*(i - 1) + 100*j, i=1, n), j=1, 3)], [n, 3])), 'block-cyclic')
    call plan%free()
    call spk_shared_free(memory)
  end subroutine

  subroutine mistakes()
    type :: cell
      real :: mass, charge
    end type
    real(real64) :: a(0:n + 1)
    type(cell) :: cells(0:n + 1)
    a = 0
    cells = [(cell(rank, i), i=0, n + 1)]
    call plan%run(a, ierror=ierror)
    call check(ierror == spk_err_argument, 'no plan')
    call spk_plan_halo(plan, MPI_COMM_WORLD, a, [1], [1], ierror=ierror)
    call check(ierror == spk_err_overlap, 'two owners')
    call spk_plan_halo(plan, MPI_COMM_WORLD, a, [(first, i=0, rank)], [1], ierror=ierror)
    call check(ierror == spk_err_argument .and. index(spk_last_error(), 'rank 1: `starts`') > 0, 'one rank''s list')
    call spk_plan_halo(plan, MPI_COMM_WORLD, cells, [first], [1], [side], ierror=ierror)
    call check(ierror == spk_err_signature, 'a derived type')
    call spk_plan_halo(plan, MPI_COMM_WORLD, cells, [first], [1], [side], as_bytes=.true.)
    call plan%run(cells(1:), ierror=ierror)
    call check(ierror == spk_err_argument, 'another shape')
    call plan%run(cells)
    call check(cells(0)%mass == modulo(rank - 1, ranks) .and. cells(0)%charge == n, 'records')
    call plan%free()
  end subroutine

  subroutine a_section_as_a_datatype()
    real(real64) :: a(3, n)
    type(spk_datatype) :: row
    type(MPI_Datatype) :: built
    a = rank
    call spk_type_section(a, a(2, :), row)
    call spk_type_to_mpi(row, built)
    call MPI_Bcast(a, 1, built, 0, MPI_COMM_WORLD)
    call MPI_Type_free(built)
    call check(all(a(2, :) == 0) .and. all(a(1:3:2, :) == rank), 'a section')
  end subroutine
end program
