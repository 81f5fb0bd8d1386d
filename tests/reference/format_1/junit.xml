<?xml version='1.0' encoding='utf-8'?>
<testsuites>
  <testsuite failures="1" errors="0" skipped="1" name="coin" tests="3">
    <testcase classname="coin" name="emcee: density parity" />
    <testcase classname="coin" name="emcee: convergence">
      <failure message="the run is 14.0 autocorrelation times long, and needs 15." />
    </testcase>
    <testcase classname="coin" name="agreement">
      <skipped message="unconverged: emcee did not converge: the run is 14.0 autocorrelation times long, and needs 15." />
    </testcase>
  </testsuite>
</testsuites>
