! stridepack for Fortran 2018. SPDX-License-Identifier: MIT OR Apache-2.0
!
! Compile this file with your program, and link libstridepack. Every procedure takes an optional `ierror`, which gets
! spk_ok or an spk_err_ code. Without it, a failure prints its message and stops the program. A call that fails has
! written nothing.
module stridepack
  use, intrinsic :: iso_c_binding
  use, intrinsic :: iso_fortran_env, only: character_kinds, integer_kinds, logical_kinds, real_kinds
  implicit none
  private

  public :: spk_pack, spk_unpack, spk_copy, spk_cast, spk_scale, spk_set_threads, spk_last_error
  public :: spk_type_parse, spk_type_section, spk_type_components, spk_type_contiguous, spk_type_vector
  public :: spk_type_indexed, spk_type_indexed_block, spk_type_subarray, spk_type_struct, spk_type_resized
  public :: spk_plan_halo, spk_plan_exchange, spk_shared_alloc, spk_shared_free

  ! The codes and the operations have the values of stridepack.h.
  integer, parameter, public :: spk_ok = 0, spk_err_argument = 1, spk_err_notation = 2, spk_err_overflow = 3, &
    spk_err_limit = 4, spk_err_buffer = 5, spk_err_overlap = 6, spk_err_memory = 7, spk_err_signature = 11, &
    spk_err_op = 12, spk_err_callback = 15, spk_err_gpu_memory = 17
  integer, parameter, public :: spk_sum = 33, spk_min = 34, spk_max = 35, spk_prod = 36, spk_band = 40, &
    spk_bor = 41, spk_bxor = 42, spk_land = 48, spk_lor = 49, spk_lxor = 50, spk_replace = 60

  ! A reusable datatype, like an MPI datatype. It is reference-counted: assignment shares it, and it frees itself.
  type, public :: spk_datatype
    private
    ! The integer handle from spk_type_c2f, or 0 if the type has not been made.
    integer(c_int32_t) :: handle = 0
    ! The address of the variable that owns the reference. Fortran also copies values without calling `assign`, as in an
    ! array constructor. Such a copy has another address, so its finaliser does not release the reference.
    integer(c_intptr_t) :: holder = 0
  contains
    procedure :: pack => pack_items, unpack => unpack_items
    procedure :: size => size_of, extent => extent_of, notation => notation_of, c_handle
    procedure, private :: assign
    generic :: assignment(=) => assign
    final :: release
  end type

  type(spk_datatype), parameter, public :: spk_byte = spk_datatype(583), spk_character = spk_datatype(542), &
    spk_logical = spk_datatype(merge(728, 536, storage_size(.true.) == 64)), &
    spk_integer1 = spk_datatype(705), spk_integer2 = spk_datatype(713), &
    spk_integer4 = spk_datatype(721), spk_integer8 = spk_datatype(729), spk_real4 = spk_datatype(722), &
    spk_real8 = spk_datatype(730), spk_complex8 = spk_datatype(731), spk_complex16 = spk_datatype(739)

  ! A planned exchange between MPI ranks. Every call takes the arrays again, since a compiler may pass temporary copies.
  ! For a halo plan, pass each array; otherwise pass pairs: has, wants, has2, wants2. Assignment does not copy a plan.
  type, public :: spk_exchange
    private
    type(c_ptr) :: handle = c_null_ptr
  contains
    procedure :: run => run_plan, start => start_plan, wait => wait_for_plan, free => free_plan
    procedure :: describe => describe_plan
  end type

  interface
    integer(c_int) function c_set_threads(threads) bind(c, name='spk_set_threads')
      import :: c_int
      integer(c_int), value :: threads
    end function

    subroutine c_give(compiler, array, array_rank) bind(c, name='spk_fortran_give')
      import :: c_int, c_ptr
      type(c_ptr), value :: compiler
      type(*), dimension(..) :: array
      integer(c_int), value :: array_rank
    end subroutine

    integer(c_int) function c_plan(comm, length, lists, as_bytes, plan) bind(c, name='spk_fortran_plan')
      import :: c_bool, c_int, c_int64_t, c_ptr, c_size_t
      type(*), intent(in) :: comm
      integer(c_size_t), value :: length
      integer(c_int64_t), intent(in) :: lists(*)
      logical(c_bool), value :: as_bytes
      type(c_ptr), intent(inout) :: plan
    end function

    integer(c_int) function c_exchange(plan, step, op) bind(c, name='spk_fortran_exchange')
      import :: c_int, c_ptr
      type(c_ptr), intent(inout) :: plan
      integer(c_int), value :: step, op
    end function

    integer(c_int) function c_describe(plan, text, room, length) bind(c, name='spk_exchange_describe')
      import :: c_int, c_char, c_size_t, c_ptr
      type(c_ptr), value :: plan
      character(kind=c_char), optional, intent(inout) :: text(*)
      integer(c_size_t), value :: room
      integer(c_size_t), intent(out) :: length
    end function

    integer(c_int) function c_shared_alloc(comm, bytes, memory) bind(c, name='spk_fortran_shared_alloc')
      import :: c_int, c_int64_t, c_ptr
      type(*), intent(in) :: comm
      integer(c_int64_t), value :: bytes
      type(c_ptr), intent(inout) :: memory
    end function

    subroutine spk_shared_free(memory) bind(c, name='spk_shared_free')
      import :: c_ptr
      type(c_ptr), value :: memory
    end subroutine

    integer(c_int) function c_meet(sample, made) bind(c, name='spk_fortran_meet')
      import :: c_int, c_ptr
      type(*), dimension(..), intent(in) :: sample
      type(c_ptr), intent(out) :: made
    end function

    subroutine c_show(compiler, class, digits, first, second) bind(c, name='spk_fortran_show')
      import :: c_int, c_ptr
      type(c_ptr), value :: compiler
      integer(c_int), value :: class, digits
      type(*), dimension(..), intent(in) :: first, second
    end subroutine

    integer(c_int) function c_conclude(compiler) bind(c, name='spk_fortran_conclude')
      import :: c_int, c_ptr
      type(c_ptr), value :: compiler
    end function

    integer(c_int) function c_stream(compiler, section, section_rank, buffer, buffer_rank, op, as_bytes) &
        bind(c, name='spk_fortran_stream')
      import :: c_bool, c_int, c_ptr
      type(c_ptr), value :: compiler
      type(*), dimension(..) :: section, buffer
      integer(c_int), value :: section_rank, buffer_rank, op
      logical(c_bool), value :: as_bytes
    end function

    integer(c_int) function c_reshape(compiler, from, from_rank, to, to_rank, op, as_bytes, order, order_rank, &
                                      factors) bind(c, name='spk_fortran_reshape')
      import :: c_bool, c_double, c_int, c_ptr
      real(c_double), optional, intent(in) :: factors(5)
      type(c_ptr), value :: compiler
      type(*), dimension(..) :: from, to
      integer(c_int), value :: from_rank, to_rank, op, order_rank
      logical(c_bool), value :: as_bytes
      type(*), dimension(..), optional, intent(in) :: order
    end function

    subroutine c_stop() bind(c, name='spk_fortran_stop')
    end subroutine

    integer(c_int) function c_refuse(message) bind(c, name='spk_fortran_refuse')
      import :: c_int, c_char
      character(kind=c_char), intent(in) :: message(*)
    end function

    integer(c_int) function c_move(compiler, handle, array, array_rank, buffer, buffer_rank, count, op) &
        bind(c, name='spk_fortran_move')
      import :: c_int, c_int64_t, c_ptr
      type(c_ptr), value :: compiler, handle
      type(*), dimension(..) :: array, buffer
      integer(c_int), value :: array_rank, buffer_rank
      integer(c_int64_t), optional, intent(in) :: count
      integer(c_int), optional, intent(in) :: op
    end function

    integer(c_int) function c_part(compiler, whole, whole_rank, part, part_rank, made) bind(c, name='spk_fortran_part')
      import :: c_int, c_ptr
      type(c_ptr), value :: compiler
      type(*), dimension(..), intent(in) :: whole, part
      integer(c_int), value :: whole_rank, part_rank
      type(c_ptr), intent(out) :: made
    end function

    integer(c_int) function c_parse(notation, made) bind(c, name='spk_type_parse')
      import :: c_int, c_char, c_ptr
      character(kind=c_char), intent(in) :: notation(*)
      type(c_ptr), intent(out) :: made
    end function

    integer(c_int) function c_construct(combiner, integer_count, integers, type_count, types, made) &
        bind(c, name='spk_fortran_construct')
      import :: c_int, c_int64_t, c_size_t, c_ptr
      integer(c_int), value :: combiner
      integer(c_size_t), value :: integer_count, type_count
      integer(c_int64_t), intent(in) :: integers(*)
      type(c_ptr), intent(in) :: types(*)
      type(c_ptr), intent(out) :: made
    end function

    integer(c_int) function c_size(handle, bytes) bind(c, name='spk_type_size')
      import :: c_int, c_int64_t, c_ptr
      type(c_ptr), value :: handle
      integer(c_int64_t), intent(out) :: bytes
    end function

    integer(c_int) function c_extent(handle, lb, extent) bind(c, name='spk_type_extent')
      import :: c_int, c_int64_t, c_ptr
      type(c_ptr), value :: handle
      integer(c_int64_t), intent(out) :: lb, extent
    end function

    integer(c_int) function c_notation(handle, text, room, length) bind(c, name='spk_type_notation')
      import :: c_int, c_char, c_size_t, c_ptr
      type(c_ptr), value :: handle
      character(kind=c_char), optional, intent(inout) :: text(*)
      integer(c_size_t), value :: room
      integer(c_size_t), intent(out) :: length
    end function

    integer(c_int) function c_c2f(handle, number) bind(c, name='spk_type_c2f')
      import :: c_int, c_int32_t, c_ptr
      type(c_ptr), value :: handle
      integer(c_int32_t), intent(out) :: number
    end function

    pure type(c_ptr) function c_f2c(number) bind(c, name='spk_type_f2c')
      import :: c_int32_t, c_ptr
      integer(c_int32_t), value :: number
    end function

    integer(c_int) function c_retain(handle) bind(c, name='spk_type_retain')
      import :: c_int, c_ptr
      type(c_ptr), value :: handle
    end function

    subroutine c_free(handle) bind(c, name='spk_type_free')
      import :: c_ptr
      type(c_ptr), value :: handle
    end subroutine

    type(c_ptr) function c_last_error() bind(c, name='spk_last_error')
      import :: c_ptr
    end function

    integer(c_size_t) function c_strlen(text) bind(c, name='strlen')
      import :: c_size_t, c_ptr
      type(c_ptr), value :: text
    end function
  end interface

  integer, parameter :: long = c_int64_t
  integer(c_int), parameter :: contiguous_combiner = 2, vector_combiner = 3, indexed_combiner = 5, &
    indexed_block_combiner = 7, struct_combiner = 9, subarray_combiner = 10, resized_combiner = 12
  integer, parameter :: fortran_order = 1
  ! Passed as `op` to ask for a pack or a cast. No reduction has these values.
  integer(c_int), parameter :: packing = 0, casting = 1
  ! The `step` argument of c_exchange.
  integer(c_int), parameter :: running = 0, starting = 1, waiting = 2, freeing = 3

  ! What the library has learnt of this compiler's array descriptors. Threads that race to set it store equal results.
  type(c_ptr), volatile :: compiler = c_null_ptr

contains

  ! The public procedures below wrap the C functions instead of being bind(c) interfaces themselves, since gfortran
  ! builds wrong descriptors for some sections in a direct call to a bind(c) procedure.

  ! Gathers a section into the start of a contiguous buffer, in array element order. The buffer has the section's type,
  ! or is one-byte integers or characters. A buffer of a derived type needs `as_bytes`.
  subroutine spk_pack(section, buffer, ierror, as_bytes)
    type(*), dimension(..), intent(in), target :: section
    type(*), dimension(..), intent(inout), target :: buffer
    integer, optional, intent(out) :: ierror
    logical, optional, intent(in) :: as_bytes
    if (.not. is_ready(ierror)) return
    call report(c_stream(compiler, section, rank_of(section), buffer, rank_of(buffer), packing, &
                         is_true(as_bytes)), ierror)
  end subroutine

  ! The reverse of spk_pack. With `op`, such as spk_sum, each value is combined with the one in the section.
  subroutine spk_unpack(buffer, section, op, ierror, as_bytes)
    type(*), dimension(..), intent(in), target :: buffer
    type(*), dimension(..), intent(inout), target :: section
    integer, optional, intent(in) :: op
    integer, optional, intent(out) :: ierror
    logical, optional, intent(in) :: as_bytes
    if (.not. is_ready(ierror)) return
    call report(c_stream(compiler, section, rank_of(section), buffer, rank_of(buffer), &
                         operation(op), is_true(as_bytes)), ierror)
  end subroutine

  ! to = reshape(from, shape(to), order=order), for two arrays of one type. A derived type needs `as_bytes`.
  subroutine spk_copy(from, to, order, op, ierror, as_bytes)
    type(*), dimension(..), intent(in), target :: from
    type(*), dimension(..), intent(inout), target :: to
    type(*), dimension(..), optional, intent(in) :: order
    integer, optional, intent(in) :: op
    integer, optional, intent(out) :: ierror
    logical, optional, intent(in) :: as_bytes
    if (is_ready(ierror)) call report(reshaped(from, to, operation(op), is_true(as_bytes), order), ierror)
  end subroutine

  ! As spk_copy, but converts each number to the type and kind of `to`.
  subroutine spk_cast(from, to, order, ierror)
    type(*), dimension(..), intent(in), target :: from
    type(*), dimension(..), intent(inout), target :: to
    type(*), dimension(..), optional, intent(in) :: order
    integer, optional, intent(out) :: ierror
    if (is_ready(ierror)) call report(reshaped(from, to, casting, .false._c_bool, order), ierror)
  end subroutine

  ! Sets the maximum number of threads that one large call may use, for the whole process. Overrides STRIDEPACK_THREADS.
  subroutine spk_set_threads(threads, ierror)
    integer, intent(in) :: threads
    integer, optional, intent(out) :: ierror
    call report(c_set_threads(int(max(0, min(threads, 2**30)), c_int)), ierror)
  end subroutine

  ! to = alpha*reshape(from, shape(to), order=order) + beta*to, in one pass, for real or complex arrays of one kind. The
  ! factors are numbers of any kind, and beta is 0 by default. A side whose factor is 0 may hold NaNs.
  subroutine spk_scale(from, to, alpha, beta, order, conjugate, ierror)
    type(*), dimension(..), intent(in), target :: from
    type(*), dimension(..), intent(inout), target :: to
    type(*), dimension(..), intent(in), target :: alpha
    type(*), dimension(..), optional, intent(in), target :: beta
    type(*), dimension(..), optional, intent(in) :: order
    logical, optional, intent(in) :: conjugate
    integer, optional, intent(out) :: ierror
    complex(c_double) :: a, b
    integer(c_int) :: code
    if (.not. is_ready(ierror)) return
    b = 0
    code = reshaped(alpha, a, casting, .false._c_bool)
    if (code == spk_ok .and. present(beta)) code = reshaped(beta, b, casting, .false._c_bool)
    if (code == spk_ok) code = reshaped(from, to, operation(), .false._c_bool, order, &
                                        [real(a), aimag(a), real(b), aimag(b), merge(1, 0, is_true(conjugate))*1.0_c_double])
    call report(code, ierror)
  end subroutine

  integer(c_int) function reshaped(from, to, op, as_bytes, order, factors) result(code)
    real(c_double), optional, intent(in) :: factors(5)
    type(*), dimension(..), target :: from, to
    integer(c_int), value :: op
    logical(c_bool), value :: as_bytes
    type(*), dimension(..), optional, intent(in) :: order
    if (present(order)) then
      code = c_reshape(compiler, from, rank_of(from), to, rank_of(to), op, as_bytes, order, &
                       rank_of(order), factors)
    else
      code = c_reshape(compiler, from, rank_of(from), to, rank_of(to), op, as_bytes, &
                       order_rank=0_c_int, factors=factors)
    end if
  end function

  ! Plans a halo exchange for up to eight arrays. `ghosts` is the number of ghost cells at each end of each dimension,
  ! and `starts` the global indices of the first interior element. `periods` has each dimension's global length if it is
  ! periodic, and 0 if not. Collective over `comm`, which is a type(MPI_Comm) or an integer.
  subroutine spk_plan_halo(plan, comm, a, starts, ghosts, periods, a2, a3, a4, a5, a6, a7, a8, as_bytes, ierror)
    type(spk_exchange), intent(inout) :: plan
    type(*), intent(in) :: comm
    type(*), dimension(..), intent(in), target :: a
    integer, intent(in) :: starts(:), ghosts(:)
    integer, optional, intent(in) :: periods(:)
    type(*), dimension(..), optional, intent(in), target :: a2, a3, a4, a5, a6, a7, a8
    logical, optional, intent(in) :: as_bytes
    integer, optional, intent(out) :: ierror
    if (.not. is_ready(ierror)) return
    call give(a, a2, a3, a4, a5, a6, a7, a8)
    call make_plan(plan, comm, [counted(periods), counted(starts), counted(ghosts)], as_bytes, ierror)
  end subroutine

  ! Plans to redistribute up to four global arrays: each rank holds the part `has` and receives the part `wants`. Each
  ! list has an entry for each dimension of the local array. `*_starts` is the global index of its first element, and
  ! `*_axes` the global axis that the dimension runs along. For a block-cyclic part, `*_blocks` is the block size and
  ! `*_grid` the number of ranks along that dimension.
  subroutine spk_plan_exchange(plan, comm, has, has_starts, wants, wants_starts, periods, has_axes, wants_axes, &
                               has_blocks, has_grid, wants_blocks, wants_grid, has2, wants2, has3, wants3, has4, wants4, &
                               as_bytes, ierror)
    type(spk_exchange), intent(inout) :: plan
    type(*), intent(in) :: comm
    type(*), dimension(..), intent(in), target :: has, wants
    integer, intent(in) :: has_starts(:), wants_starts(:)
    integer, optional, intent(in), dimension(:) :: periods, has_axes, wants_axes, has_blocks, has_grid, wants_blocks, &
      wants_grid
    type(*), dimension(..), optional, intent(in), target :: has2, wants2, has3, wants3, has4, wants4
    logical, optional, intent(in) :: as_bytes
    integer, optional, intent(out) :: ierror
    if (.not. is_ready(ierror)) return
    call give(has, wants, has2, wants2, has3, wants3, has4, wants4)
    call make_plan(plan, comm, [counted(periods), &
                                counted(has_starts), counted(has_axes, 1), counted(has_blocks), counted(has_grid), &
                                counted(wants_starts), counted(wants_axes, 1), counted(wants_blocks), &
                                counted(wants_grid)], as_bytes, ierror)
  end subroutine

  subroutine make_plan(plan, comm, lists, as_bytes, ierror)
    type(spk_exchange), intent(inout) :: plan
    type(*), intent(in) :: comm
    integer(long), intent(in) :: lists(:)
    logical, optional, intent(in) :: as_bytes
    integer, optional, intent(out) :: ierror
    call report(c_plan(comm, size(lists, kind=c_size_t), lists, is_true(as_bytes), plan%handle), ierror)
  end subroutine

  ! Encodes a list for c_plan: its length, then each entry minus `origin`. An absent list is encoded as empty.
  function counted(list, origin) result(words)
    integer, optional, intent(in) :: list(:), origin
    integer(long), allocatable :: words(:)
    words = [0_long]
    if (present(list)) words = [size(list, kind=long), int(list, long)]
    if (present(origin)) words(2:) = words(2:) - origin
  end function

  ! Passes the arrays to the library one at a time. It keeps them, per thread, for the next c_plan or c_exchange.
  subroutine give(a, a2, a3, a4, a5, a6, a7, a8)
    type(*), dimension(..), target :: a
    type(*), dimension(..), optional, target :: a2, a3, a4, a5, a6, a7, a8
    call give_one(a)
    if (present(a2)) call give_one(a2)
    if (present(a3)) call give_one(a3)
    if (present(a4)) call give_one(a4)
    if (present(a5)) call give_one(a5)
    if (present(a6)) call give_one(a6)
    if (present(a7)) call give_one(a7)
    if (present(a8)) call give_one(a8)
  end subroutine

  subroutine give_one(array)
    type(*), dimension(..), target :: array
    call c_give(compiler, array, rank_of(array))
  end subroutine

  ! Runs the exchange, filling the ghost cells or `wants`. With `backwards`, such as spk_sum, data flows the other way
  ! and is reduced into the rank that owns it. The arrays must have the shapes and strides that the plan was made with.
  subroutine run_plan(self, a, a2, a3, a4, a5, a6, a7, a8, backwards, ierror)
    class(spk_exchange), intent(inout) :: self
    type(*), dimension(..), target :: a
    type(*), dimension(..), optional, target :: a2, a3, a4, a5, a6, a7, a8
    integer, optional, intent(in) :: backwards
    integer, optional, intent(out) :: ierror
    if (.not. is_ready(ierror)) return
    call give(a, a2, a3, a4, a5, a6, a7, a8)
    call report(c_exchange(self%handle, running, merge(operation(backwards), 0_c_int, present(backwards))), ierror)
  end subroutine

  ! The nonblocking form of `run`. Until `wait`, do not write the elements being sent or use those being received.
  subroutine start_plan(self, a, a2, a3, a4, a5, a6, a7, a8, backwards, ierror)
    class(spk_exchange), intent(inout) :: self
    type(*), dimension(..), target :: a
    type(*), dimension(..), optional, target :: a2, a3, a4, a5, a6, a7, a8
    integer, optional, intent(in) :: backwards
    integer, optional, intent(out) :: ierror
    if (.not. is_ready(ierror)) return
    call give(a, a2, a3, a4, a5, a6, a7, a8)
    call report(c_exchange(self%handle, starting, merge(operation(backwards), 0_c_int, present(backwards))), ierror)
  end subroutine

  ! Completes the run that `start` began. Pass the same arrays.
  subroutine wait_for_plan(self, a, a2, a3, a4, a5, a6, a7, a8, ierror)
    class(spk_exchange), intent(inout) :: self
    type(*), dimension(..), target :: a
    type(*), dimension(..), optional, target :: a2, a3, a4, a5, a6, a7, a8
    integer, optional, intent(out) :: ierror
    if (.not. is_ready(ierror)) return
    call give(a, a2, a3, a4, a5, a6, a7, a8)
    call report(c_exchange(self%handle, waiting, 0_c_int), ierror)
  end subroutine

  subroutine free_plan(self, ierror)
    class(spk_exchange), intent(inout) :: self
    integer, optional, intent(out) :: ierror
    call report(c_exchange(self%handle, freeing, 0_c_int), ierror)
  end subroutine

  ! Describes this rank's peers, with the bytes exchanged and the transport used for each.
  function describe_plan(self) result(text)
    class(spk_exchange), intent(in) :: self
    character(:), allocatable :: text
    integer(c_size_t) :: length
    call report(c_describe(self%handle, room=0_c_size_t, length=length))
    allocate (character(length + 1) :: text)
    call report(c_describe(self%handle, text, length + 1, length))
    text = text(:length)
  end function

  ! Allocates zeroed memory that the node's other ranks can read; map it with c_f_pointer. Collective over `comm`,
  ! though the sizes may differ. Every rank later calls spk_shared_free(memory).
  subroutine spk_shared_alloc(comm, bytes, memory, ierror)
    type(*), intent(in) :: comm
    integer(long), intent(in) :: bytes
    type(c_ptr), intent(out) :: memory
    integer, optional, intent(out) :: ierror
    memory = c_null_ptr
    call report(c_shared_alloc(comm, bytes, memory), ierror)
  end subroutine

  ! The message of this thread's last failure, which gives the cause and the fix.
  function spk_last_error() result(message)
    character(:), allocatable :: message
    character(kind=c_char), pointer :: letters(:)
    call c_f_pointer(c_last_error(), letters, [c_strlen(c_last_error())])
    allocate (character(size(letters)) :: message)
    message = transfer(letters, message)
  end function

  ! From notation, such as 'real8(0:65, 0:65)(1, 1:64)'.
  subroutine spk_type_parse(notation, newtype, ierror)
    character(*), intent(in) :: notation
    type(spk_datatype), intent(inout) :: newtype
    integer, optional, intent(out) :: ierror
    type(c_ptr) :: made
    integer(c_int) :: code
    code = c_parse(notation//c_null_char, made)
    call finish(code, made, newtype, ierror)
  end subroutine

  ! The datatype of a section of a contiguous array, as in spk_type_section(a, a(1, :, :), face). It can be used on any
  ! array with the type and shape of `a`.
  subroutine spk_type_section(array, section, newtype, ierror)
    type(*), dimension(..), intent(in), target :: array, section
    type(spk_datatype), intent(inout) :: newtype
    integer, optional, intent(out) :: ierror
    type(c_ptr) :: made
    integer(c_int) :: code
    if (.not. is_ready(ierror)) return
    code = c_part(compiler, array, rank_of(array), section, rank_of(section), made)
    call finish(code, made, newtype, ierror)
  end subroutine

  ! Some components of a derived type, as in spk_type_components(p(1), moving, p(1)%x, p(1)%id). An item is one record.
  subroutine spk_type_components(record, newtype, c1, c2, c3, c4, c5, c6, c7, c8, ierror)
    type(*), dimension(..), intent(in) :: record, c1
    type(spk_datatype), intent(inout) :: newtype
    type(*), dimension(..), optional, intent(in) :: c2, c3, c4, c5, c6, c7, c8
    integer, optional, intent(out) :: ierror
    type(c_ptr) :: parts(8)
    integer(c_int) :: code
    integer :: n, i
    if (.not. is_ready(ierror)) return
    n = 0
    code = spk_ok
    call add_part(record, c1, parts, n, code)
    if (present(c2)) call add_part(record, c2, parts, n, code)
    if (present(c3)) call add_part(record, c3, parts, n, code)
    if (present(c4)) call add_part(record, c4, parts, n, code)
    if (present(c5)) call add_part(record, c5, parts, n, code)
    if (present(c6)) call add_part(record, c6, parts, n, code)
    if (present(c7)) call add_part(record, c7, parts, n, code)
    if (present(c8)) call add_part(record, c8, parts, n, code)
    ! Each part already includes its offset in the record and has the record's bounds, so all displacements are 0.
    if (code == spk_ok) then
      call construct(struct_combiner, int([n, (1, i=1, n), (0, i=1, n)], long), parts(:n), newtype, ierror)
    else
      call report(code, ierror)
    end if
    do i = 1, n
      call c_free(parts(i))
    end do
  end subroutine

  ! Appends a component's type to the `n` parts, unless an earlier one has failed.
  subroutine add_part(record, component, parts, n, code)
    type(*), dimension(..), intent(in) :: record, component
    type(c_ptr), intent(inout) :: parts(:)
    integer, intent(inout) :: n
    integer(c_int), intent(inout) :: code
    if (code /= spk_ok) return
    code = c_part(compiler, record, rank_of(record), component, rank_of(component), parts(n + 1))
    if (code == spk_ok) n = n + 1
  end subroutine

  subroutine spk_type_contiguous(count, oldtype, newtype, ierror)
    integer, intent(in) :: count
    type(spk_datatype), intent(in) :: oldtype
    type(spk_datatype), intent(inout) :: newtype
    integer, optional, intent(out) :: ierror
    call construct(contiguous_combiner, [int(count, long)], [oldtype%c_handle()], newtype, ierror)
  end subroutine

  ! `count` blocks of `blocklength` items, whose starts are `stride` items apart.
  subroutine spk_type_vector(count, blocklength, stride, oldtype, newtype, ierror)
    integer, intent(in) :: count, blocklength, stride
    type(spk_datatype), intent(in) :: oldtype
    type(spk_datatype), intent(inout) :: newtype
    integer, optional, intent(out) :: ierror
    call construct(vector_combiner, int([count, blocklength, stride], long), [oldtype%c_handle()], newtype, ierror)
  end subroutine

  ! Blocks of their own lengths, which start at these indices. The first item has index 1.
  subroutine spk_type_indexed(blocklengths, indices, oldtype, newtype, ierror)
    integer, intent(in) :: blocklengths(:), indices(:)
    type(spk_datatype), intent(in) :: oldtype
    type(spk_datatype), intent(inout) :: newtype
    integer, optional, intent(out) :: ierror
    if (is_refused(size(blocklengths) /= size(indices), '`blocklengths` and `indices` differ in size', ierror)) return
    call construct(indexed_combiner, [size(indices, kind=long), int(blocklengths, long), indices - 1_long], &
                   [oldtype%c_handle()], newtype, ierror)
  end subroutine

  ! As spk_type_indexed, with one length for every block.
  subroutine spk_type_indexed_block(blocklength, indices, oldtype, newtype, ierror)
    integer, intent(in) :: blocklength, indices(:)
    type(spk_datatype), intent(in) :: oldtype
    type(spk_datatype), intent(inout) :: newtype
    integer, optional, intent(out) :: ierror
    call construct(indexed_block_combiner, [size(indices, kind=long), int(blocklength, long), indices - 1_long], &
                   [oldtype%c_handle()], newtype, ierror)
  end subroutine

  ! A box of `subsizes` items in an array of `sizes`, whose corner has the indices `starts`, from 1.
  subroutine spk_type_subarray(sizes, subsizes, starts, oldtype, newtype, ierror)
    integer, intent(in) :: sizes(:), subsizes(:), starts(:)
    type(spk_datatype), intent(in) :: oldtype
    type(spk_datatype), intent(inout) :: newtype
    integer, optional, intent(out) :: ierror
    if (is_refused(size(subsizes) /= size(sizes) .or. size(starts) /= size(sizes), &
                   '`sizes`, `subsizes` and `starts` differ in size', ierror)) return
    if (is_refused(any(starts < 1 .or. starts - 1_long + subsizes > sizes), &
                   'the box passes the bounds of the array; `starts` count from 1', ierror)) return
    call construct(subarray_combiner, int([size(sizes), sizes, subsizes, starts - 1, fortran_order], long), &
                   [oldtype%c_handle()], newtype, ierror)
  end subroutine

  ! Blocks of their own lengths and types, at displacements in bytes, from 0.
  subroutine spk_type_struct(blocklengths, displacements, types, newtype, ierror)
    integer, intent(in) :: blocklengths(:)
    integer(long), intent(in) :: displacements(:)
    type(spk_datatype), intent(in) :: types(:)
    type(spk_datatype), intent(inout) :: newtype
    integer, optional, intent(out) :: ierror
    integer :: i
    if (is_refused(size(blocklengths) /= size(types) .or. size(displacements) /= size(types), &
                   '`blocklengths`, `displacements` and `types` differ in size', ierror)) return
    call construct(struct_combiner, [size(types, kind=long), int(blocklengths, long), displacements], &
                   [(c_f2c(types(i)%handle), i=1, size(types))], newtype, ierror)
  end subroutine

  ! The same data with another lower bound and extent, in bytes.
  subroutine spk_type_resized(oldtype, lb, extent, newtype, ierror)
    type(spk_datatype), intent(in) :: oldtype
    integer(long), intent(in) :: lb, extent
    type(spk_datatype), intent(inout) :: newtype
    integer, optional, intent(out) :: ierror
    call construct(resized_combiner, [lb, extent], [oldtype%c_handle()], newtype, ierror)
  end subroutine

  ! Gathers `count` items from a contiguous array into the start of a buffer.
  subroutine pack_items(self, array, buffer, count, ierror)
    class(spk_datatype), intent(in) :: self
    type(*), dimension(..), intent(in) :: array
    type(*), dimension(..), intent(inout) :: buffer
    integer, optional, intent(in) :: count
    integer, optional, intent(out) :: ierror
    if (is_ready(ierror)) call report(moved(self, array, buffer, count), ierror)
  end subroutine

  ! The reverse of `pack`. With `op`, each value is combined with the one in the array.
  subroutine unpack_items(self, buffer, array, count, op, ierror)
    class(spk_datatype), intent(in) :: self
    type(*), dimension(..), intent(in) :: buffer
    type(*), dimension(..), intent(inout) :: array
    integer, optional, intent(in) :: count
    integer, optional, intent(in) :: op
    integer, optional, intent(out) :: ierror
    if (is_ready(ierror)) call report(moved(self, array, buffer, count, operation(op)), ierror)
  end subroutine

  integer(c_int) function moved(datatype, array, buffer, count, op) result(code)
    type(spk_datatype), intent(in) :: datatype
    type(*), dimension(..) :: array, buffer
    integer, optional, intent(in) :: count
    integer(c_int), optional, intent(in) :: op
    integer(long), target :: given
    ! A disassociated pointer is passed as an absent optional argument.
    integer(long), pointer :: items
    nullify (items)
    if (present(count)) then
      given = count
      items => given
    end if
    code = c_move(compiler, datatype%c_handle(), array, rank_of(array), buffer, rank_of(buffer), &
                  items, op)
  end function

  ! The bytes that one item packs to.
  integer(long) function size_of(self) result(bytes)
    class(spk_datatype), intent(in) :: self
    call report(c_size(self%c_handle(), bytes))
  end function

  ! The bytes from one item to the next.
  integer(long) function extent_of(self) result(bytes)
    class(spk_datatype), intent(in) :: self
    integer(long) :: lb
    call report(c_extent(self%c_handle(), lb, bytes))
  end function

  function notation_of(self) result(text)
    class(spk_datatype), intent(in) :: self
    character(:), allocatable :: text, terminated
    integer(c_size_t) :: length
    call report(c_notation(self%c_handle(), room=0_c_size_t, length=length))
    allocate (character(length + 1) :: terminated)
    call report(c_notation(self%c_handle(), terminated, len(terminated, c_size_t), length))
    text = terminated(:length)
  end function

  ! The `spk_type *` for the C interface. It is valid while the type is.
  pure type(c_ptr) function c_handle(self)
    class(spk_datatype), intent(in) :: self
    c_handle = c_f2c(self%handle)
  end function

  impure elemental subroutine assign(self, other)
    class(spk_datatype), intent(inout) :: self
    type(spk_datatype), intent(in) :: other
    integer(c_int32_t) :: handle
    handle = other%handle
    if (handle /= 0) call report(c_retain(c_f2c(handle)))
    call hold(self, handle)
  end subroutine

  ! Takes over one reference to `handle`.
  subroutine hold(self, handle)
    type(spk_datatype), intent(inout), target :: self
    integer(c_int32_t), intent(in) :: handle
    call release(self)
    self%handle = handle
    self%holder = transfer(c_loc(self), self%holder)
  end subroutine

  impure elemental subroutine release(self)
    type(spk_datatype), intent(inout), target :: self
    if (self%holder /= transfer(c_loc(self), self%holder)) return
    call c_free(c_f2c(self%handle))
    self%handle = 0
    self%holder = 0
  end subroutine

  ! `integers` are the constructor's arguments, as spk_type_get_contents lists them.
  subroutine construct(combiner, integers, types, newtype, ierror)
    integer(c_int), intent(in) :: combiner
    integer(long), intent(in) :: integers(:)
    type(c_ptr), intent(in) :: types(:)
    type(spk_datatype), intent(inout) :: newtype
    integer, optional, intent(out) :: ierror
    type(c_ptr) :: made
    integer(c_int) :: code
    code = c_construct(combiner, size(integers, kind=c_size_t), integers, size(types, kind=c_size_t), types, made)
    call finish(code, made, newtype, ierror)
  end subroutine

  ! Finishes a constructor: reports its `code`, and on success stores the new type in `newtype`.
  subroutine finish(code, made, newtype, ierror)
    integer(c_int), value :: code
    type(c_ptr), intent(in) :: made
    type(spk_datatype), intent(inout) :: newtype
    integer, optional, intent(out) :: ierror
    integer(c_int32_t) :: handle
    if (code == spk_ok) then
      code = c_c2f(made, handle)
      if (code == spk_ok) call hold(newtype, handle)
      if (code /= spk_ok) call c_free(made)
    end if
    call report(code, ierror)
  end subroutine

  logical function is_refused(is_wrong, message, ierror)
    logical, intent(in) :: is_wrong
    character(*), intent(in) :: message
    integer, optional, intent(out) :: ierror
    is_refused = is_wrong
    if (is_wrong) call report(c_refuse(message//c_null_char), ierror)
  end function

  ! Stores a status in `ierror`. If that is absent, a failure prints its message and stops the program.
  subroutine report(code, ierror)
    integer(c_int), value :: code
    integer, optional, intent(out) :: ierror
    if (present(ierror)) then
      ierror = code
    else if (code /= spk_ok) then
      call c_stop()
    end if
  end subroutine

  integer(c_int) function operation(op)
    integer, optional, intent(in) :: op
    operation = spk_replace
    if (present(op)) operation = int(merge(op, -1, op > casting .and. op < 256), c_int)
  end function

  logical(c_bool) function is_true(flag)
    logical, optional, intent(in) :: flag
    is_true = .false.
    if (present(flag)) is_true = flag
  end function

  ! The array's rank, negated if its last dimension is empty. gfortran 11 writes the same descriptor for an empty last
  ! dimension as for an assumed-size array, so the library needs the sign to tell them apart.
  integer(c_int) function rank_of(array)
    type(*), dimension(..), intent(in) :: array
    rank_of = int(rank(array), c_int)
    if (rank_of == 0) return
    if (ubound(array, rank_of) == 0) rank_of = -rank_of
  end function

  ! Has the library learn this compiler's descriptors at first use. On failure, reports it and returns false.
  logical function is_ready(ierror)
    integer, optional, intent(out) :: ierror
    if (.not. c_associated(compiler)) call report(introduce(), ierror)
    is_ready = c_associated(compiler)
  end function

  ! The layout of an array descriptor varies by compiler, so the library infers it from samples: an array of known
  ! extents and strides, then two arrays of each intrinsic type and kind. The commonest come first, since they are
  ! searched in order. A compiler with fewer kinds repeats its last one.
  integer(c_int) function introduce() result(code)
    integer, parameter :: r(6) = real_kinds(min([1, 2, 3, 4, 5, 6], size(real_kinds)))
    integer, parameter :: i(5) = integer_kinds(min([1, 2, 3, 4, 5], size(integer_kinds)))
    integer, parameter :: l(5) = logical_kinds(min([1, 2, 3, 4, 5], size(logical_kinds)))
    integer, parameter :: t(3) = character_kinds(min([1, 2, 3], size(character_kinds)))
    integer(long), save :: sample(159, 2) = 0
    type(c_ptr) :: made
    code = c_meet(sample(::3, :), made)
    if (code /= spk_ok) return
    call show('r', digits(0.0_c_double), [0.0_c_double], reshape([0.0_c_double], [1, 1]))
    call show('i', 0, [0], reshape([0], [1, 1]))
    call show('r', digits(real(0, r(1))), [real(0, r(1))], reshape([real(0, r(1))], [1, 1]))
    call show('r', digits(real(0, r(2))), [real(0, r(2))], reshape([real(0, r(2))], [1, 1]))
    call show('r', digits(real(0, r(3))), [real(0, r(3))], reshape([real(0, r(3))], [1, 1]))
    call show('r', digits(real(0, r(4))), [real(0, r(4))], reshape([real(0, r(4))], [1, 1]))
    call show('r', digits(real(0, r(5))), [real(0, r(5))], reshape([real(0, r(5))], [1, 1]))
    call show('r', digits(real(0, r(6))), [real(0, r(6))], reshape([real(0, r(6))], [1, 1]))
    call show('i', 0, [int(0, i(1))], reshape([int(0, i(1))], [1, 1]))
    call show('i', 0, [int(0, i(2))], reshape([int(0, i(2))], [1, 1]))
    call show('i', 0, [int(0, i(3))], reshape([int(0, i(3))], [1, 1]))
    call show('i', 0, [int(0, i(4))], reshape([int(0, i(4))], [1, 1]))
    call show('i', 0, [int(0, i(5))], reshape([int(0, i(5))], [1, 1]))
    call show('c', digits(real(0, r(1))), [cmplx(0, 0, r(1))], reshape([cmplx(0, 0, r(1))], [1, 1]))
    call show('c', digits(real(0, r(2))), [cmplx(0, 0, r(2))], reshape([cmplx(0, 0, r(2))], [1, 1]))
    call show('c', digits(real(0, r(3))), [cmplx(0, 0, r(3))], reshape([cmplx(0, 0, r(3))], [1, 1]))
    call show('c', digits(real(0, r(4))), [cmplx(0, 0, r(4))], reshape([cmplx(0, 0, r(4))], [1, 1]))
    call show('c', digits(real(0, r(5))), [cmplx(0, 0, r(5))], reshape([cmplx(0, 0, r(5))], [1, 1]))
    call show('c', digits(real(0, r(6))), [cmplx(0, 0, r(6))], reshape([cmplx(0, 0, r(6))], [1, 1]))
    call show('l', 0, [logical(.true., l(1))], reshape([logical(.true., l(1))], [1, 1]))
    call show('l', 0, [logical(.true., l(2))], reshape([logical(.true., l(2))], [1, 1]))
    call show('l', 0, [logical(.true., l(3))], reshape([logical(.true., l(3))], [1, 1]))
    call show('l', 0, [logical(.true., l(4))], reshape([logical(.true., l(4))], [1, 1]))
    call show('l', 0, [logical(.true., l(5))], reshape([logical(.true., l(5))], [1, 1]))
    call show('t', 0, [char(0, t(1))], reshape([repeat(char(0, t(1)), 3)], [1, 1]))
    call show('t', 0, [char(0, t(2))], reshape([repeat(char(0, t(2)), 3)], [1, 1]))
    call show('t', 0, [char(0, t(3))], reshape([repeat(char(0, t(3)), 3)], [1, 1]))
    code = c_conclude(made)
    if (code == spk_ok) compiler = made
  contains
    ! Passes the samples through assumed-type dummies, so that they get the same descriptors as a user's arrays.
    subroutine show(class, digits, first, second)
      character, intent(in) :: class
      integer, intent(in) :: digits
      type(*), dimension(..), intent(in) :: first, second
      call c_show(made, iachar(class, c_int), int(digits, c_int), first, second)
    end subroutine
  end function
end module
