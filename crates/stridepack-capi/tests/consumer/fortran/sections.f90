! The Fortran module against array assignment. With an argument, it makes a bad call that has no `ierror`.
program sections
  use, intrinsic :: iso_fortran_env, only: int8, int16, int64, real32, real64
  use stridepack
  implicit none

  type :: particle
    real(real64) :: x(3)
    integer(int16) :: flag
    integer :: id
  end type

  real(real64), target :: a(0:6, -1:4, 5)
  integer :: ierror

  if (command_argument_count() > 0) then
    print '(a)', 'before the bad call'
    call spk_copy(a(:, :, 1), a(1, :, :))
    error stop 'the bad call returned'
  end if
  call packing()
  call permuting()
  call every_type()
  call sums_and_casts()
  call scaling()
  call refusals()
  call kept_types()
  call components()
  call components_of_arrays()
  call assumed_size(a)
  call lifetimes()
  print '(a)', 'Fortran: passed'

contains

  subroutine check(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what
    if (.not. holds) print *, 'failed: ', what, '; the last error was: ', spk_last_error()
    if (.not. holds) error stop 1
  end subroutine

  subroutine refused(code, cause)
    integer, intent(in) :: code
    character(*), intent(in) :: cause
    call check(ierror == code .and. index(spk_last_error(), cause) > 0, cause)
  end subroutine

  function numbered()
    real(real64) :: numbered(7, 6, 5)
    integer :: i
    numbered = reshape([(i, i=1, size(a))], shape(a))
  end function

  subroutine packing()
    real(real64) :: buffer(100), wanted(0:6, -1:4, 5), one
    real(real64), allocatable :: none(:)
    integer(int8) :: bytes(800)
    integer :: deep(2, 2, 2, 2, 2, 2, 2, 2, 2, 3), flat(512), i
    a = numbered()
    buffer = -1
    call spk_pack(a(1, :, :), buffer)
    call check(all(buffer(:30) == [a(1, :, :)]) .and. all(buffer(31:) == -1), 'a face')
    call spk_pack(a(6:0:-2, 4:1:-1, 2:3), bytes)
    call check(all(transfer(bytes, buffer, 32) == [a(6:0:-2, 4:1:-1, 2:3)]), 'negative strides, into bytes')
    wanted = a
    wanted(::3, 2, 5:1:-1) = reshape(buffer, [3, 5])
    call spk_unpack(buffer, a(::3, 2, 5:1:-1))
    call check(all(a == wanted), 'unpack')
    call spk_pack(a(2, 3, 4), one)
    call spk_pack(a(:, :, 3:2), buffer(1:0))
    call spk_pack(a(:, 0, 5:2), buffer(5:1))
    i = 3
    allocate (none(i:i - 3))
    call spk_pack(none, buffer)
    call spk_copy(a(i:i - 2, :, 1), a(i:i - 2, :, 2))
    call check(one == a(2, 3, 4), 'a scalar, and empty sections')
    deep = reshape([(i, i=1, size(deep))], shape(deep))
    call spk_pack(deep(:, 2:1:-1, :, :, :, :, :, :, 1:1, 1:3:2), flat)
    call check(all(flat == [deep(:, 2:1:-1, :, :, :, :, :, :, 1:1, 1:3:2)]), 'rank 10')
    ! More layouts than the cache holds.
    do i = 1, 512
      call spk_copy(flat(i:1:-1), flat(1:i))
      call spk_copy(flat(1:i), flat(i:1:-1))
    end do
    call check(all(flat == [deep(:, 2:1:-1, :, :, :, :, :, :, 1:1, 1:3:2)]), 'reversing in place')
  end subroutine

  subroutine permuting()
    integer, parameter :: orders(3, 6) = reshape([1, 2, 3, 1, 3, 2, 2, 1, 3, 2, 3, 1, 3, 1, 2, 3, 2, 1], [3, 6])
    real(real64), allocatable :: b(:, :, :)
    real(real64) :: matrix(35, 6), wanted(0:6, -1:4, 5)
    integer :: i, lengths(3)
    a = numbered()
    do i = 1, 6
      lengths(orders(:, i)) = shape(a)
      allocate (b(lengths(1), lengths(2), lengths(3)))
      call spk_copy(a, b, order=orders(:, i))
      call check(all(b == reshape(a, shape(b), order=orders(:, i))), 'a permutation')
      deallocate (b)
    end do
    call spk_copy(a, matrix, order=[2_int64, 1_int64])
    call check(all(matrix == reshape(a, shape(matrix), order=[2, 1])), 'another rank')
    wanted = a
    wanted(0, :, :) = wanted(5, :, :)
    wanted(1:6, :, 2) = wanted(0:5, :, 2)
    call spk_copy(a(5, :, :), a(0, :, :))
    call spk_copy(a(0:5, :, 2), a(1:6, :, 2))
    call check(all(a == wanted), 'within one array')
  end subroutine

  subroutine every_type()
    integer(int16) :: shorts(4) = int([1, 2, 3, 4], int16), two_shorts(2)
    complex(real32) :: numbers(4) = [(1, 2), (3, 4), (5, 6), (7, 8)], two_numbers(2)
    logical :: flags(4) = [.true., .false., .false., .true.], two_flags(2)
    character(3) :: words(4) = ['one', 'two', 'six', 'ten'], two_words(2)
    type(particle) :: records(4), two_records(2)
    integer :: i, integers(4)
    records = [(particle(i, 0_int16, -i), i=1, 4)]
    call spk_pack(shorts(4:1:-2), two_shorts)
    call spk_pack(numbers(4:1:-2), two_numbers)
    call spk_pack(flags(4:1:-2), two_flags)
    call spk_pack(words(4:1:-2), two_words)
    call spk_copy(records(4:1:-2), two_records, ierror=ierror)
    call refused(spk_err_signature, 'as_bytes')
    call spk_pack(records(4:1:-2), two_records, ierror)
    call refused(spk_err_signature, 'as_bytes')
    call spk_pack(records(4:1:-2), two_records, as_bytes=.true.)
    call check(all(two_shorts == [4, 2]) .and. all(two_numbers == numbers(4:1:-2)), 'integers and complex numbers')
    call check(two_flags(1) .and. .not. two_flags(2) .and. all(two_words == ['ten', 'two']), 'logicals and characters')
    call check(all(two_records%id == [-4, -2]) .and. two_records(2)%x(3) == 2, 'derived types')
    call spk_unpack([7, 8], records(2:3)%id)
    call check(all(records%id == [-1, 7, 8, -4]) .and. all(records%x(1) == [1, 2, 3, 4]), 'a component of a section')
    call spk_pack(records(::2)%flag, two_shorts)
    call spk_copy(flags, integers, ierror=ierror)
    call refused(spk_err_signature, 'holds logical')
    call check(all(two_shorts == 0), 'a narrow component')
  end subroutine

  subroutine scaling()
    complex(real64) :: from(3, 4), to(4, 3), wanted(4, 3)
    real(real32) :: line(5)
    integer :: k, status
    from = reshape([(cmplx(k, -2*k, real64), k=1, 12)], shape(from))
    to = (1, 1)
    wanted = (0.5, 2.0)*conjg(transpose(from)) - 3*to
    call spk_scale(from, to, (0.5, 2.0), -3, order=[2, 1], conjugate=.true.)
    call check(all(to == wanted), 'a scaled transpose')
    line = [1, 2, 3, 4, 5]
    call spk_scale(line(5:1:-1), line, 2.0_real64)
    call check(all(line == [10, 8, 6, 4, 2]), 'scaling in place')
    call spk_scale(line, line, [1.0, 2.0], ierror=status)
    call check(status /= spk_ok .and. line(1) == 10, 'two factors')
  end subroutine

  subroutine sums_and_casts()
    real(real64) :: wanted(0:6, -1:4, 5)
    real(real32) :: halo(30), turned(5, 6)
    integer(int16) :: rounded(6, 5)
    a = numbered()/7
    wanted = a
    call spk_cast(a(1, :, :), halo)
    call spk_cast(a(2, :, :), turned, order=[2, 1])
    call spk_cast(a(3, :, :), rounded)
    call check(all(halo == real([a(1, :, :)], real32)) .and. all(rounded == int(a(3, :, :), int16)), 'casts')
    call check(all(turned == real(transpose(a(2, :, :)), real32)), 'a cast that transposes')
    wanted(0, :, :) = wanted(0, :, :) + wanted(5, :, :)
    wanted(:, 0, 1) = max(wanted(:, 0, 1), 1.5_real64)
    wanted(1:, 4, 5) = wanted(1:, 4, 5) + wanted(:5, 4, 5)
    call spk_copy(a(5, :, :), a(0, :, :), op=spk_sum)
    call spk_unpack(spread(1.5_real64, 1, 7), a(:, 0, 1), op=spk_max)
    call spk_copy(a(:5, 4, 5), a(1:, 4, 5), op=spk_sum)
    call check(all(a == wanted), 'sums')
  end subroutine

  subroutine refusals()
    real(real64) :: b(5, 6), buffer(29)
    integer(int64) :: integers(30)
    a = numbered()
    b = 0
    buffer = 0
    integers = 0
    call spk_pack(a(1, :, :), buffer, ierror)
    call refused(spk_err_buffer, 'has 29 elements but the section needs 30')
    call spk_unpack(buffer, a(1, :, :), ierror=ierror)
    call refused(spk_err_buffer, 'needs 30')
    call spk_pack(a(1, :, :), integers, ierror)
    call refused(spk_err_signature, 'holds integer8 where the type has real8')
    call spk_pack(a(1, :, 1), buffer(::2), ierror)
    call refused(spk_err_argument, 'not contiguous')
    call spk_copy(a(1, :, :), b, ierror=ierror)
    call refused(spk_err_argument, 'shape [6, 5] and `to` has [5, 6]')
    call spk_copy(a(:, 1, :), b, order=[2, 1], ierror=ierror)
    call refused(spk_err_argument, 'must have [6, 5]')
    call spk_copy(a(1, :, :), b, order=[2, 2], ierror=ierror)
    call refused(spk_err_argument, 'not a permutation')
    call spk_cast(a(1, :, :), buffer, ierror=ierror)
    call refused(spk_err_argument, 'sizes must be equal')
    call spk_copy(a(1, :, :), b, order=[2, 1], op=spk_bxor, ierror=ierror)
    call refused(spk_err_op, 'not defined for real8')
    call check(all(a == numbered()) .and. all(b == 0) .and. all(buffer == 0) .and. all(integers == 0), 'nothing written')
    call spk_copy(a(1, :, :), b, order=[2, 1], ierror=ierror)
    call check(ierror == spk_ok, 'success')
  end subroutine

  subroutine kept_types()
    type(spk_datatype) :: faces(4), listed, never_made
    real(real64) :: buffer(20), wanted(0:6, -1:4, 5)
    real(real32) :: singles(20)
    integer :: i
    a = numbered()
    call spk_type_parse('real8(0:6, -1:4, 5)(1, 0:3, :)', faces(1))
    call spk_type_section(a, a(1, 0:3, :), faces(2))
    call spk_type_subarray(shape(a), [1, 4, 5], [2, 2, 1], spk_real8, faces(3))
    call spk_type_indexed_block(1, nint([a(1, 0:3, :)]), spk_real8, faces(4))
    do i = 1, 4
      buffer = 0
      call faces(i)%pack(a, buffer)
      call check(all(buffer == [a(1, 0:3, :)]) .and. faces(i)%size() == 160, faces(i)%notation())
    end do
    wanted = a
    wanted(1, 0:3, :) = 2*wanted(1, 0:3, :)
    call faces(2)%unpack(buffer, a, op=spk_sum)
    call check(all(a == wanted) .and. faces(2)%extent() == 8*size(a), 'a sum by a type')

    call spk_type_indexed([2, 1], [4, 1], spk_real8, listed)
    call spk_type_resized(listed, 0_int64, 56_int64, listed)
    call listed%pack(numbered(), buffer, count=2)
    call check(all(buffer(:6) == [4, 5, 1, 11, 12, 8]), 'indices from 1')
    call spk_type_vector(2, 1, 3, spk_integer4, listed)
    call spk_type_contiguous(2, listed, listed)
    call spk_type_struct([1, 1], [0_int64, 32_int64], [listed, spk_real8], listed)
    call check(listed%notation() == 'struct([1, 1], [0, 32], [contiguous(2, vector(2, 1, 3, integer4)), real8])', 'struct')

    call faces(1)%pack(a(:, 1, 1), buffer, ierror=ierror)
    call refused(spk_err_buffer, 'touch bytes')
    call faces(2)%pack(reshape(a, [6, 7, 5]), buffer, ierror=ierror)
    call refused(spk_err_argument, 'has the shape [6, 7, 5]')
    call faces(1)%pack(a, singles, ierror=ierror)
    call refused(spk_err_signature, 'the target holds real4')
    call faces(1)%pack(a(::2, :, :), buffer, ierror=ierror)
    call refused(spk_err_argument, 'not contiguous')
    call never_made%pack(a, buffer, ierror=ierror)
    call refused(spk_err_argument, 'has not been made')
    call spk_type_section(wanted, a(1, :, :), listed, ierror)
    call refused(spk_err_argument, 'does not lie in')
    call spk_type_subarray([4], [2], [0], spk_real8, listed, ierror)
    call refused(spk_err_argument, 'count from 1')
    call spk_type_parse('real8(5)(0)', faces(1), ierror)
    call refused(spk_err_notation, 'outside the bounds 1:5')
    call check(faces(1)%size() == 160, 'a failed constructor leaves its type')
  end subroutine

  subroutine components()
    type(particle) :: p(5), q(5)
    type(spk_datatype) :: moving, leaving
    integer(int8) :: bytes(64)
    integer :: i
    p = [(particle([i, 2*i, 3*i], 1_int16, i), i=1, 5)]
    q = particle(0, 9_int16, 0)
    call spk_type_components(p(1), moving, p(1)%id, p(1)%x)
    call spk_type_indexed_block(1, [5, 2], moving, leaving)
    call leaving%pack(p, bytes)
    call moving%unpack(bytes, q, count=2)
    call check(all(q%id == [5, 2, 0, 0, 0]) .and. all(q(1)%x == p(5)%x) .and. all(q%flag == 9), 'components')
    call spk_type_components(p(1), moving, p(1)%id, p(2)%x, ierror=ierror)
    call refused(spk_err_argument, 'does not lie in')
  end subroutine

  ! gfortran passes these as copies, and to a bind(c) procedure it would pass some with the wrong address.
  subroutine components_of_arrays()
    ! Saved, and set by components, so that valgrind finds its padding defined when the library searches it.
    type(particle), target, save :: p(6)
    real(real64), pointer :: first(:)
    type(spk_datatype) :: ids, whole_ids
    integer :: i, found(6)
    do i = 1, 6
      p(i)%x = [i, 10*i, 100*i]
      p(i)%id = -7*i
    end do
    first => p%x(1)
    call spk_unpack([-1.0_real64, -2.0_real64, -3.0_real64], first(2:6:2))
    call check(all(p%x(1) == [1, -1, 3, -2, 5, -3]) .and. all(p%x(2) == [(10*i, i=1, 6)]), 'a section of a pointer')
    call spk_type_section(p, p(5:1:-2)%id, ids)
    call ids%pack(p, found)
    call check(all(found(:3) == [-35, -21, -7]), 'the type of a component')
    call spk_type_components(p(1), whole_ids, p(1)%id)
    call whole_ids%pack(p, found, ierror=ierror)
    call refused(spk_err_argument, 'exactly 6 items')
    p%id = 0
    call spk_type_section(p, p(2:3)%id, ids, ierror)
    p%id = [(i, i=1, 6)]
    if (ierror == spk_ok) call ids%pack(p, found)
    call check(ierror /= spk_ok .or. all(found(:2) == [2, 3]), 'a component whose values do not show its place')
  end subroutine

  subroutine assumed_size(legacy)
    real(real64) :: legacy(7, *), buffer(14)
    call spk_pack(legacy, buffer, ierror)
    call refused(spk_err_argument, 'assumed-size array, or an empty section')
    call spk_pack(legacy(:, :2), buffer)
    call check(all(buffer == [legacy(:, :2)]), 'a section of an assumed-size array')
  end subroutine

  ! Under valgrind, this also shows that each type is freed exactly once.
  subroutine lifetimes()
    type(spk_datatype) :: kept
    type(spk_datatype), allocatable :: several(:)
    block
      type(spk_datatype) :: inner
      call spk_type_vector(3, 1, 2, spk_real4, inner)
      kept = inner
      allocate (several(3))
      several = inner
    end block
    several(2) = spk_real8
    deallocate (several)
    call check(kept%size() == 12, 'a shared type')
  end subroutine
end program
