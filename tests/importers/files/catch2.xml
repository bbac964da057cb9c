<?xml version="1.0" encoding="UTF-8"?>
<Catch2TestRun name="demo" rng-seed="4138779891" xml-format-version="3" catch2-version="3.16.0">
  <TestCase name="broken" filename="b.cc" line="8">
    <BenchmarkResults name="throws">
      <failed message="no input"/>
    </BenchmarkResults>
    <Exception filename="b.cc" line="8">
      no input
    </Exception>
    <OverallResult success="false" skips="0"/>
  </TestCase>
  <TestCase name="small" filename="b.cc" line="5">
    <BenchmarkResults name="fib 10" samples="5" resamples="100" iterations="3" clockResolution="246.032" estimatedDuration="1.42688e+06">
      <!-- All values in nano seconds -->
      <mean value="912.467" lowerBound="816.667" upperBound="1166.87" ci="0.95"/>
      <standardDeviation value="174.777" lowerBound="27.5157" upperBound="224.604" ci="0.95"/>
      <outliers variance="0.569337" lowMild="0" lowSevere="0" highMild="0" highSevere="1"/>
    </BenchmarkResults>
    <BenchmarkResults name="a name that is so long that the console has to wrap it over two lines" samples="5" resamples="100" iterations="10" clockResolution="246.032" estimatedDuration="1.2538e+06">
      <!-- All values in nano seconds -->
      <mean value="2091.48" lowerBound="2019.4" upperBound="2216.88" ci="0.95"/>
      <standardDeviation value="115.79" lowerBound="23.6605" upperBound="156.331" ci="0.95"/>
      <outliers variance="0.16" lowMild="0" lowSevere="0" highMild="0" highSevere="1"/>
    </BenchmarkResults>
    <BenchmarkResults name="a name that is so long that the console has to wrap it over more than three lines, which takes rather many words to bring about, as it turns out" samples="5" resamples="100" iterations="10" clockResolution="246.032" estimatedDuration="1.31e+06">
      <!-- All values in nano seconds -->
      <mean value="1567.66" lowerBound="1535.52" upperBound="1629.06" ci="0.95"/>
      <standardDeviation value="60.8281" lowerBound="1.20897" upperBound="76.816" ci="0.95"/>
      <outliers variance="0.16" lowMild="1" lowSevere="0" highMild="0" highSevere="1"/>
    </BenchmarkResults>
    <OverallResult success="true" skips="0"/>
  </TestCase>
  <TestCase name="large" filename="b.cc" line="7">
    <Section name="one" filename="b.cc" line="7">
      <BenchmarkResults name="fib 10" samples="5" resamples="100" iterations="5" clockResolution="246.032" estimatedDuration="1.4055e+06">
        <!-- All values in nano seconds -->
        <mean value="9791.08" lowerBound="8924.12" upperBound="12184.8" ci="0.95"/>
        <standardDeviation value="1601.58" lowerBound="89.2594" upperBound="2012.75" ci="0.95"/>
        <outliers variance="0.381313" lowMild="0" lowSevere="0" highMild="0" highSevere="1"/>
      </BenchmarkResults>
      <OverallResults successes="0" failures="0" expectedFailures="0" skipped="false"/>
    </Section>
    <OverallResult success="true" skips="0"/>
  </TestCase>
  <OverallResults successes="0" failures="1" expectedFailures="0" skips="0"/>
  <OverallResultsCases successes="2" failures="1" expectedFailures="0" skips="0"/>
</Catch2TestRun>
