"""The machine on which the hosts' code runs just now."""

from ..model import network


class PowerCut(BaseException):
    """No handler of the hosts' code may catch it."""


class Seat:
    def take(self, world, machine, power_cut_at=None):
        self.world, self._machine, self._power_cut_at = world, machine, power_cut_at
        # How often this call has changed a file or run a program.
        self.effects = 0
        self.is_settled = False

    @property
    def machine(self):
        if not self._machine.is_on:
            raise PowerCut
        return self._machine

    @property
    def disk(self):
        return self.machine.disk

    def act(self):
        """Before each effect."""
        self.effects += 1
        self.is_settled = False
        if self.effects == self._power_cut_at:
            self._machine.power_off()

    def settle(self):
        """Before the code looks at the API's objects. For all else it is enough, and cheaper, to start processes."""
        if not self.is_settled:
            self.world.settle()
            self.is_settled = True

    def listeners(self):
        self.world.start_processes()
        return network.listeners(self.world, self.machine)
