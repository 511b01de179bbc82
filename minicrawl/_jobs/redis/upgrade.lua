-- Bring a job from format 1 to 2, which adds `keys`. ARGV: the prefix, a new id, and keys to list.
-- While machines of format 1 have leases, it changes nothing and gives them with their ends.
if plain('HGET', 'job', 'version') == '1' then
  local leases = plain('ZRANGEBYSCORE', 'members', now, '+inf', 'WITHSCORES')
  if #leases > 0 then
    return leases
  end
  -- The new id shuts out a machine that was only frozen, as it would not keep `keys` true.
  plain('HSET', 'job', 'version', 2, 'id', ARGV[2], 'upgrading', 1)
  plain('SADD', 'keys', 'job')
end
for index = 3, #ARGV do
  if plain('EXISTS', ARGV[index]) == 1 then
    plain('SADD', 'keys', ARGV[index])
  end
end
return {}
