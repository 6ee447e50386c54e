! The timing loop of the benchmarks in Fortran. It works as that of timing.h does.
module timing
  use, intrinsic :: iso_fortran_env, only: int64, real64
  implicit none
  private
  public :: race, unknown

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
    seconds = real(finish - start, real64)/rate
  end function

  integer function calls_in_a_sample(move) result(calls)
    procedure(job) :: move
    calls = 1
    do while (seconds(calls, move) < 1e-3)
      calls = 2*calls
    end do
  end function

  ! The least seconds of our call and of the peer's, once stridepack's tuner has chosen its code.
  function race(ours, peer, rounds) result(best)
    procedure(job) :: ours, peer
    integer, intent(in) :: rounds
    real(real64) :: best(2), spent
    integer :: calls(2), round
    spent = 0
    do while (spent < 0.02)
      spent = spent + seconds(20, ours)
    end do
    calls = [calls_in_a_sample(ours), calls_in_a_sample(peer)]
    best = huge(spent)
    do round = 1, rounds
      call ours()
      best(1) = min(best(1), seconds(calls(1), ours)/calls(1))
      call peer()
      best(2) = min(best(2), seconds(calls(2), peer)/calls(2))
    end do
  end function
end module
