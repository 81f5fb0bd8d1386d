<?xml version='1.0' encoding='utf-8'?>
<testsuites>
  <testsuite failures="0" errors="0" skipped="1" name="coin" tests="3">
    <testcase classname="coin" name="emcee: density parity" />
    <testcase classname="coin" name="emcee: convergence" />
    <testcase classname="coin" name="agreement">
      <skipped message="converged: emcee converged. With one backend there is nothing to compare." />
    </testcase>
  </testsuite>
</testsuites>
