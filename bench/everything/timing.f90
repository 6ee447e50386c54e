! Times a job as `least_times` in sweep.py does.
module timing
  use, intrinsic :: iso_fortran_env, only: int64, real64
  implicit none

  abstract interface
    subroutine job()
    end subroutine
  end interface

contains

  ! It is compiled apart from its callers, so they cannot know its result.
  pure integer function unknown(number)
    integer, intent(in) :: number
    unknown = number
  end function

  real(real64) function seconds(calls, move)
    integer, intent(in) :: calls
    procedure(job) :: move
    integer(int64) :: start, finish, rate
    integer :: done
    call system_clock(start, rate)
    do done = 1, calls
      call move()
    end do
    call system_clock(finish)
    seconds = real(finish - start, real64)/rate/calls
  end function

  subroutine measure(number, ours, loops)
    integer, intent(in) :: number
    procedure(job) :: ours, loops
    real(real64) :: best(2), spent
    integer :: calls, turn
    spent = 0
    do while (spent < 0.02)
      spent = spent + 20*seconds(20, ours)
    end do
    calls = ceiling(0.001/seconds(2, ours))
    best = huge(spent)
    do turn = 1, 3
      best(1) = min(best(1), seconds(calls, ours))
      best(2) = min(best(2), seconds(calls, loops))
    end do
    print *, number, best
  end subroutine
end module
