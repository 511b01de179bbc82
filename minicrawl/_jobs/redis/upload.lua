-- Take a part of a large step, and renew the lease. Gives how much of the step is here.
local member, number, lease, offset, part = unpack(ARGV, 2)
local key = 'upload:' .. member .. ':' .. number
local KEPT_FOR = 600000

try_writing()
plain('ZADD', 'members', 'XX', now + lease, member)
if plain('STRLEN', key) == tonumber(offset) then
  plain('APPEND', key, part)
  plain('PEXPIRE', key, KEPT_FOR)
end
return plain('STRLEN', key)
