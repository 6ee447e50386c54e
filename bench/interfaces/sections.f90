! The Fortran module beside the compiler's own assignment, `transpose` and `reshape`.
program bench_sections
  use, intrinsic :: iso_fortran_env, only: int64, real64
  use stridepack
  use timing, only: race
  implicit none

  character(*), parameter :: names(9) = [character(26) :: 'pack a(1,:,:)', 'unpack a(1,:,:)', 'pack a(:,1,:)', &
    'pack a(1:2,:,:)', 'pack m(::2,:)', 'a(0,:,:) = a(n,:,:)', 'transpose', 'reshape order=[2,3,1]', &
    'reshape order=[2,1,3]']
  integer, parameter :: first_permutation = 7, sides(4) = [24, 48, 100, 200], permuted_sides(4) = [8, 20, 64, 200]
  ! They are saved, so that the procedures below need no trampoline on the stack.
  real(real64), allocatable, save :: a(:, :, :), b(:, :, :), buffer(:, :), matrix(:, :)
  real(real64) :: seconds(2)
  character, parameter :: tab = achar(9)
  integer, save :: job, step, n

  do job = 1, size(names)
    do step = 1, size(sides)
      call measure(merge(permuted_sides(step), sides(step), job >= first_permutation))
      print '(4a, i0, 2(a, es12.5))', trim(merge('permutations', 'sections    ', job >= first_permutation)), tab, &
        trim(names(job)), tab, bytes(), tab, seconds(1), tab, seconds(2)
    end do
  end do

contains

  integer(int64) function bytes()
    bytes = 8*merge(size(b, kind=int64), size(buffer, kind=int64), job > first_permutation)
  end function

  ! The least time of our call and of the compiler's code, taken in turns.
  subroutine measure(side)
    integer, intent(in) :: side
    real(real64), allocatable :: start(:, :, :), results(:, :)
    integer :: way, rows
    n = side
    if (allocated(a)) deallocate (a, b, buffer, matrix)
    rows = merge(nint(n**1.5) + 1, n, job == first_permutation)
    allocate (a(0:merge(n - 1, n + 1, job >= first_permutation), n, n), b(n, n, n), matrix(2*rows, rows))
    allocate (buffer(merge(2*n, rows, job == 4), rows))
    if (job == first_permutation) matrix = matrix(:rows, :)
    call random_number(matrix)
    call random_number(a)
    start = a
    allocate (results(size(a) + size(b) + size(buffer), 2))
    do way = 1, 2
      a = start
      b = 0
      buffer = 1
      call run(way == 1, a, b, buffer, matrix)
      results(:, way) = [a, b, buffer]
    end do
    if (any(results(:, 1) /= results(:, 2))) error stop 'wrong values'
    seconds = race(by_us, by_compiler, 11)
  end subroutine

  subroutine by_us()
    call run(.true., a, b, buffer, matrix)
  end subroutine

  subroutine by_compiler()
    call run(.false., a, b, buffer, matrix)
  end subroutine

  ! The compiler knows that the arrays are contiguous and apart, but not their sizes.
  subroutine run(is_ours, a, b, buffer, matrix)
    logical, intent(in) :: is_ours
    real(real64), contiguous, intent(inout) :: a(0:, :, :), b(:, :, :), buffer(:, :), matrix(:, :)
    select case (merge(job, -job, is_ours))
    case (1); call spk_pack(a(1, :, :), buffer)
    case (-1); buffer = a(1, :, :)
    case (2); call spk_unpack(buffer, a(1, :, :))
    case (-2); a(1, :, :) = buffer
    case (3); call spk_pack(a(1:n, 1, :), buffer)
    case (-3); buffer = a(1:n, 1, :)
    case (4); call spk_pack(a(1:2, :, :), buffer)
    case (-4); call two_layers(a, buffer)
    case (5); call spk_pack(matrix(::2, :), buffer)
    case (-5); buffer = matrix(::2, :)
    case (6); call spk_copy(a(n, :, :), a(0, :, :))
    case (-6); a(0, :, :) = a(n, :, :)
    case (7); call spk_copy(matrix, buffer, order=[2, 1])
    case (-7); buffer = transpose(matrix)
    case (8); call spk_copy(a, b, order=[2, 3, 1])
    case (-8); b = reshape(a, shape(b), order=[2, 3, 1])
    case (9); call spk_copy(a, b, order=[2, 1, 3])
    case (-9); b = reshape(a, shape(b), order=[2, 1, 3])
    end select
  end subroutine

  subroutine two_layers(a, layers)
    real(real64), contiguous, intent(in) :: a(0:, :, :)
    real(real64), intent(out) :: layers(2, n, n)
    layers = a(1:2, :, :)
  end subroutine
end program
