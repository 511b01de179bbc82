-- Give a part of a large answer, and renew the lease. Gives nothing if the answer is gone.
local member, number, lease, offset, size = unpack(ARGV, 2)

plain('ZADD', 'members', 'XX', now + lease, member)
local last = plain('HMGET', 'member:' .. member, 'step', 'answer')
return last[1] == number and string.sub(last[2], offset + 1, offset + size)
