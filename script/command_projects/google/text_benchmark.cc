#include <benchmark/benchmark.h>

#include <cstdlib>
#include <vector>

extern int HashSize, SumSize, TallySize, ParseSize;

static void Hash(benchmark::State &state) {
    const std::vector<unsigned char> text(16 * HashSize, 'x');
    for (auto _ : state) {
        unsigned hash = 2166136261u;
        for (unsigned char letter : text) hash = (hash ^ letter) * 16777619u;
        benchmark::DoNotOptimize(hash);
    }
}
BENCHMARK(Hash);

static void Sum(benchmark::State &state) {
    const std::vector<double> values(64 * SumSize, 0.5);
    for (auto _ : state) {
        double total = 0;
        for (double value : values) total += value;
        benchmark::DoNotOptimize(total);
    }
}
BENCHMARK(Sum);

static void Tally(benchmark::State &state) {
    for (auto _ : state) {
        std::vector<int> counts(97);
        for (int i = 0; i < 8 * TallySize; i++) counts[i * i % 97]++;
        benchmark::DoNotOptimize(counts.data());
        benchmark::ClobberMemory();
    }
}
BENCHMARK(Tally);

static void Parse(benchmark::State &state) {
    for (auto _ : state)
        for (int i = 0; i < ParseSize; i++)
            benchmark::DoNotOptimize(std::strtod("12345.678", nullptr));
}
BENCHMARK(Parse);
