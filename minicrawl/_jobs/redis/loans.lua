-- What step.lua works with: hosts, requests, loans, claims and deaths.
local SUSPECT_AT = 2  -- deaths
local SET_ASIDE_AT = 3  -- deaths alone
local SET_ASIDE = 'its machine died ' .. SET_ASIDE_AT .. ' times while it ran alone'
local PARDON_WITHIN = 86400000

-- Hosts. Each is read once, and written back with its place among the ready or the sleeping.

local hosts = {}
local changed = {}

local function host(name)
  if not hosts[name] then
    local packed = call('HGET', 'hosts', name)
    hosts[name] = packed and cmsgpack.unpack(packed)
      or {lent = 0, ready_at = 0, lend_at = 0, concurrency = 1, delay = 0, min_delay = 0}
  end
  changed[name] = true
  return hosts[name]
end

local function save_hosts()
  for name in pairs(changed) do
    local h = hosts[name]
    local first = call('ZRANGE', 'queue:' .. name, 0, 0, 'WITHSCORES')
    local wakes_at = math.max(h.ready_at, h.lend_at)
    call('HSET', 'hosts', name, cmsgpack.pack(h))
    call('ZREM', 'ready', name)
    call('ZREM', 'sleeping', name)
    if first[1] and h.lent < (h.min_delay > 0 and 1 or h.concurrency) then
      if wakes_at > now then
        call('ZADD', 'sleeping', wakes_at, name)
      else  -- The highest priority goes first, and then the least busy.
        call('ZADD', 'ready', first[2] + h.lent / 1e6, name)
      end
    end
  end
  changed = {}
end

-- Requests and loans. A row is "priority host request".

local function read_row(id)
  return string.match(call('HGET', 'requests', id) or lose('requests'), '(%S+) (%S*) (.*)')
end

local function enqueue(id, priority, name)
  call('ZADD', 'queue:' .. name, -priority, id)
  count('queued', 1)
  host(name)
end

local function read_marks(id)
  return may_exist('marks:' .. id) and call('GET', 'marks:' .. id) or ''
end

local function add_marks(id, marks)
  if marks ~= '' then
    call('APPEND', 'marks:' .. id, marks)
  end
end

local function delete_marks(id)
  if may_exist('marks:' .. id) then
    call('DEL', 'marks:' .. id)
  end
end

local function begin_loan(member, id, name)
  host(name).lent = host(name).lent + 1
  call('SADD', 'loans:' .. member, id)
  call('HSET', 'fetching:' .. member, id, name)
end

local function free_host(member, id)
  local name = call('HGET', 'fetching:' .. member, id)
  if name then
    call('HDEL', 'fetching:' .. member, id)
    host(name).lent = host(name).lent - 1
  end
end

local function end_loan(member, id)
  free_host(member, id)
  call('SREM', 'loans:' .. member, id)
  count('lent', -1)
end

local function end_claim(member, digest)
  call('HDEL', 'claims', digest)
  call('SREM', 'claims:' .. member, digest)
end

-- Others may have been refused this digest, and must forget that they have seen it.
local function drop_claim(member, digest)
  end_claim(member, digest)
  count('claims_dropped', 1)
end

-- Deaths. `alone` and `reserved` give the suspect that a member runs, or is to run next.

local function lookup(key, field)
  return may_exist(key) and call('HGET', key, field)
end

local function is_suspect(id)
  return (tonumber(lookup('deaths', id)) or 0) >= SUSPECT_AT
end

local function forget_deaths(id)
  if may_exist('deaths') then
    call('HDEL', 'deaths', id)
    call('HDEL', 'deaths:alone', id)
  end
end

-- Whether this death sets the request aside.
local function blame(member, id)
  local verdict = lookup('alone', member) == id and 'alone' or 'among others'
  call('HINCRBY', 'deaths', id, 1)
  if verdict == 'alone' and call('HINCRBY', 'deaths:alone', id, 1) >= SET_ASIDE_AT then
    verdict = 'set aside'
    forget_deaths(id)
    call('HSET', 'failed', id, SET_ASIDE)
  end
  plain('HSET', 'blamed:' .. member, id, verdict)
  plain('PEXPIRE', 'blamed:' .. member, PARDON_WITHIN)
  return verdict == 'set aside'
end

local function take_back_death(key, id)
  if lookup(key, id) and call('HINCRBY', key, id, -1) == 0 then
    call('HDEL', key, id)
  end
end

-- The member is back, so it did not die.
local function pardon(member)
  local blamed = plain('HGETALL', 'blamed:' .. member)
  for index = 1, #blamed, 2 do
    local id = blamed[index]
    local verdict = blamed[index + 1]
    if verdict == 'alone' then
      take_back_death('deaths:alone', id)
    end
    if verdict ~= 'set aside' then
      take_back_death('deaths', id)
    elseif lookup('failed', id) == SET_ASIDE then
      call('HDEL', 'failed', id)
      call('HSET', 'deaths', id, SUSPECT_AT + SET_ASIDE_AT - 1)
      call('HSET', 'deaths:alone', id, SET_ASIDE_AT - 1)
      enqueue(id, read_row(id))
      plain('HDEL', 'job', 'finished')
    end
  end
  plain('DEL', 'blamed:' .. member)
end

local function cancel_reservation(member)
  local id = lookup('reserved', member)
  if id then
    call('HDEL', 'reserved', member)
    end_loan(member, id)
    enqueue(id, read_row(id))
  end
end

-- Take back all that a member holds. If it died, the requests that are set aside join that list.
local function dismiss(member, has_died, set_aside)
  cancel_reservation(member)
  for _, id in ipairs(call('SMEMBERS', 'loans:' .. member)) do
    local priority, name, text = read_row(id)
    end_loan(member, id)
    if has_died and blame(member, id) then
      table.insert(set_aside, text)
    else
      enqueue(id, priority, name)
    end
  end
  for _, digest in ipairs(call('SMEMBERS', 'claims:' .. member)) do
    drop_claim(member, digest)
  end
  if plain('HGET', 'job', 'start') == member then
    plain('HDEL', 'job', 'start')
  end
  call('HDEL', 'alone', member)
  call('ZREM', 'members', member)
  plain('ZREM', 'hungry', member)
  plain('DEL', 'member:' .. member)
end
