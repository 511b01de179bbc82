-- Make a job, unless there is one or the remains of one. ARGV: the prefix, then fields and values.
for _, key in ipairs({'job', 'keys', 'requests', 'seen', 'items', 'hosts'}) do
  if plain('EXISTS', key) == 1 then
    return
  end
end
plain('HSET', 'job', unpack(ARGV, 2))
plain('SADD', 'keys', 'job')
