"""The planned exchange, from C, on each MPI."""

import re
import shutil

from hosts import BUILT, MOCK_CUDA, ROOT, installed
from jobs import ALL_RANKS, FORCED, Comparisons, on_each, preloaded, smoke

LINKED = [f"-I{ROOT}/crates/stridepack-capi/include", f"-L{BUILT}", f"-Wl,-rpath,{BUILT}", "-lstridepack", "-ldl"]
PACKED, TYPED, BUFFER, DIRECT = "packed messages", "messages of the MPI's datatypes", "a shared buffer", "a direct copy"


def routed(route, nodes):
    """A prefix for each rank, which is on the pretended node that its digit gives."""
    return [["env", f"STRIDEPACK_ROUTE={route}", f"STRIDEPACK_NODE={node}"] for node in nodes]


class Exchanges(Comparisons):
    def routes(self, program, prefixes):
        """Runs a program that checks itself, and gives the routes that its plans print."""
        transcripts, _ = self.job(program, prefixes)
        return set(re.findall(r"bytes by (.*)", "".join(transcripts)))

    def shares_memory(self):
        return "loopback" not in self.host.name


class OnEveryHost(Exchanges):
    @smoke
    def test_a_few_random_decompositions(self):
        program = self.build("exchange_random.c", *LINKED)
        self.assertIn(PACKED, self.routes([program, "0", "8"], routed("messages", "00")))
        routes = self.routes([program, "2", "8"], routed("buffer", "00"))
        self.assertEqual(BUFFER in routes, self.shares_memory(), routes)

    def test_random_decompositions_on_every_route(self):
        program = self.build("exchange_random.c", *LINKED)
        for seed, (route, used) in enumerate(
            [("messages", {PACKED}), ("datatypes", {PACKED, TYPED}), ("buffer", {BUFFER}), ("direct", {BUFFER, DIRECT})]
        ):
            with self.subTest(route):
                routes = self.routes([program, str(seed), "40"], routed(route, "00"))
                if self.shares_memory():
                    self.assertEqual(routes, used)
                else:
                    self.assertLessEqual(routes, {PACKED, TYPED})
        self.assertEqual(self.routes([program, "4", "40"], [[]]), set())
        self.routes([program, "5", "40"], [[]] * 2)
        # A rank of MPICH never yields its core, so with more ranks than cores each step of planning takes milliseconds.
        for route, nodes, episodes in [("auto", "001", "6"), ("direct", "00011122", "2")]:
            self.assertIn(PACKED, self.routes([program, "6", episodes], routed(route, nodes)))

    @smoke
    def test_mistakes_are_reported_alike_on_every_rank(self):
        driver = shutil.copy(MOCK_CUDA, self.folder / "libcuda.so.1")
        self.job([self.build("exchange_cases.c", *LINKED), "mistakes", driver], [[]] * 2)

    def test_a_plan_leaves_the_programs_messages_alone_and_keeps_them_moving(self):
        program = [self.build("exchange_cases.c", *LINKED), "beside_messages"]
        for prefixes in (routed("auto", "00"), routed("auto", "01"), [preloaded(ALL_RANKS, *FORCED)] * 2):
            self.job(program, prefixes)


class OnOpenMpi(Exchanges):
    def test_random_decompositions_on_many_ranks(self):
        program = self.build("exchange_random.c", *LINKED)
        for seed, (route, nodes) in enumerate(
            [("direct", "000"), ("auto", "0101"), ("datatypes", "00000"), ("buffer", "001122"), ("direct", "0001112")]
            + [("auto", "00000000"), ("messages", "00000000")]
        ):
            with self.subTest(route=route, nodes=nodes):
                self.assertTrue(self.routes([program, str(10 + seed), "20"], routed(route, nodes)))

    def test_messages_serve_where_shared_memory_cannot_be_had(self):
        routes = self.routes([self.build("exchange_cases.c", *LINKED), "without_shared_memory"], [[]] * 2)
        self.assertTrue(routes and routes <= {PACKED, TYPED}, routes)

    def test_sums_depend_on_neither_the_timing_nor_the_route(self):
        program = [self.build("exchange_cases.c", *LINKED), "repeatable_sums"]
        first, *others = [self.job(program, routed(route, "0001"))[0] for route in ("buffer", "direct", "messages")]
        self.assertEqual(others, [first] * 2)

    def test_a_block_of_over_2_gib_needs_little_memory(self):
        program = [self.build("exchange_cases.c", *LINKED), "a_long_block"]
        for route, name in [("buffer", BUFFER), ("messages", PACKED), ("datatypes", TYPED)]:
            self.assertEqual(self.routes(program, routed(route, "00")), {name})


HOSTS = installed()
globals().update(on_each(HOSTS, OnEveryHost))
OPEN_MPI = [host for host in HOSTS if host.abi == "Open MPI"][:1]
globals().update({f"{name}_only": case for name, case in on_each(OPEN_MPI, OnOpenMpi).items()})
